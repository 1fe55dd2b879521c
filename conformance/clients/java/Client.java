import java.io.ByteArrayInputStream;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.time.LocalDateTime;
import java.util.Arrays;
import java.util.HexFormat;

/** Prints what a typical program sees through Connector/J. Arguments: URL, user, password. */
public final class Client {
  private final Connection connection;

  private Client(Connection connection) {
    this.connection = connection;
  }

  public static void main(String[] args) throws SQLException {
    try (Connection connection = DriverManager.getConnection(args[0], args[1], args[2])) {
      Client client = new Client(connection);
      client.read();
      client.browse();
      client.write();
      client.transact();
      client.cancel();
    }
    print("tour complete");
  }

  private void read() throws SQLException {
    show(connection.createStatement().executeQuery("SELECT * FROM kinds ORDER BY id"));

    PreparedStatement kinds = connection.prepareStatement("SELECT * FROM kinds WHERE id = ?");
    for (int id = 0; id <= 4; id++) {
      kinds.setInt(1, id);
      show(kinds.executeQuery());
    }

    Object[] values = {
      null, Long.MIN_VALUE, 0.1, new BigDecimal("1.000000000000000000001"), "it's \\ 🌊",
      new byte[] {0, -1, '\''}, LocalDateTime.of(2024, 2, 29, 1, 2, 3, 4000),
    };
    PreparedStatement echo = connection.prepareStatement("SELECT ? AS echo");
    for (Object value : values) {
      echo.setObject(1, value);
      show(echo.executeQuery());
    }

    try {
      connection.prepareStatement("SELECT absent FROM kinds").executeQuery();
    } catch (SQLException error) {
      print(error.getErrorCode(), error.getSQLState(), error.getMessage());
    }
  }

  private void browse() throws SQLException {
    DatabaseMetaData metadata = connection.getMetaData();
    String schema = connection.getCatalog();
    print(schema, connection.getTransactionIsolation(), connection.isValid(10));
    show(metadata.getCatalogs());
    show(metadata.getTables(schema, null, "%i%", new String[] {"TABLE"}));
    show(metadata.getColumns(schema, null, "kinds", "%"));
    show(metadata.getPrimaryKeys(schema, null, "kinds"));
    show(metadata.getIndexInfo(schema, null, "notice", true, true));
    show(metadata.getImportedKeys(schema, null, "notice"));
  }

  private void write() throws SQLException {
    Statement statement = connection.createStatement();
    statement.execute("DROP TABLE IF EXISTS java_tour");
    statement.execute("CREATE TABLE java_tour (id INT PRIMARY KEY AUTO_INCREMENT, body BLOB)");

    PreparedStatement insert =
        connection.prepareStatement(
            "INSERT INTO java_tour (body) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
    for (int row = 0; row < 5; row++) {
      insert.setString(1, "row " + row);
      insert.addBatch();
    }
    print(Arrays.toString(insert.executeBatch()));
    show(insert.getGeneratedKeys());

    insert.setBinaryStream(1, new ByteArrayInputStream(new byte[50_000]));
    print(insert.executeUpdate());

    // Connector/J counts the rows that match, where most drivers count those that change.
    PreparedStatement touch = connection.prepareStatement("UPDATE java_tour SET id = id WHERE id > ?");
    for (int id = 0; id < 5; id++) {
      touch.setInt(1, id);
      touch.addBatch();
    }
    print(Arrays.toString(touch.executeBatch()));

    statement.execute("INSERT IGNORE INTO java_tour (id) VALUES (1)");
    print(statement.getWarnings().getErrorCode(), statement.getWarnings().getMessage());
  }

  private void transact() throws SQLException {
    Statement statement = connection.createStatement();
    connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
    connection.setAutoCommit(false);
    statement.execute("DELETE FROM java_tour WHERE id = 1");
    Savepoint savepoint = connection.setSavepoint();
    statement.execute("DELETE FROM java_tour");
    connection.rollback(savepoint);
    connection.commit();
    connection.setAutoCommit(true);
    print(connection.getTransactionIsolation(), connection.isReadOnly());
    show(statement.executeQuery("SELECT id, MD5(body) FROM java_tour ORDER BY id"));
  }

  /** At a timeout the driver sends KILL QUERY on a second connection. */
  private void cancel() throws SQLException {
    Statement statement = connection.createStatement();
    statement.setQueryTimeout(1);
    try {
      show(statement.executeQuery("SELECT SLEEP(600) FROM staff"));
    } catch (SQLException error) {
      print(error.getClass().getSimpleName());
    }
    show(connection.createStatement().executeQuery("SELECT 'after the cancel'"));
  }

  private static void show(ResultSet rows) throws SQLException {
    ResultSetMetaData columns = rows.getMetaData();
    for (int i = 1; i <= columns.getColumnCount(); i++) {
      print(
          columns.getTableName(i), columns.getColumnLabel(i), columns.getColumnTypeName(i),
          columns.getPrecision(i), columns.getScale(i), columns.isNullable(i));
    }
    while (rows.next()) {
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        // Java's time types cannot hold the range of MySQL's TIME.
        boolean span = columns.getColumnTypeName(i).equals("TIME");
        Object cell = span ? rows.getBytes(i) : rows.getObject(i);
        print(cell instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : cell);
      }
    }
  }

  private static void print(Object... values) {
    System.out.println(Arrays.toString(values));
  }
}
