import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HexFormat;
import java.util.StringJoiner;

/**
 * Does what a database tool does, with any JDBC driver. Each line is a step's name and one row.
 * Arguments: URL, user, password, catalog, schema, and the steps.
 */
public final class Browser {
  private Browser() {}

  public static void main(String[] args) throws SQLException {
    try (Connection connection = DriverManager.getConnection(args[0], args[1], args[2])) {
      for (int i = 5; i < args.length; i++) {
        take(args[i], connection, args[3], args[4]);
      }
    }
  }

  private static void take(String step, Connection connection, String catalog, String schema)
      throws SQLException {
    DatabaseMetaData metadata = connection.getMetaData();
    switch (step) {
      case "catalogs" -> show(step, metadata.getCatalogs(), 1);
      case "schemas" -> show(step, metadata.getSchemas(catalog, schema), 2);
      case "tables" -> show(step, metadata.getTables(catalog, schema, "sta%", null), 3);
      case "columns" -> show(step, metadata.getColumns(catalog, schema, "staff", "%"), 5);
      case "kinds" -> {
        ResultSet rows = connection.createStatement().executeQuery("SELECT * FROM kinds ORDER BY id");
        show(step, rows, rows.getMetaData().getColumnCount());
      }
      case "parameters" -> {
        PreparedStatement echo = connection.prepareStatement("SELECT ? AS words, ? AS n");
        echo.setString(1, "a ? and 湖");
        echo.setLong(2, Long.MAX_VALUE);
        show(step, echo.executeQuery(), 2);
      }
      default -> throw new IllegalArgumentException("no step is named " + step);
    }
  }

  private static void show(String step, ResultSet rows, int columns) throws SQLException {
    while (rows.next()) {
      StringJoiner line = new StringJoiner("\t").add(step);
      for (int i = 1; i <= columns; i++) {
        Object cell = rows.getObject(i);
        String text = cell instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : "" + cell;
        line.add(text.replace("\t", "\\t").replace("\n", "\\n"));
      }
      System.out.println(line);
    }
  }
}
