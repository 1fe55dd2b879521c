// Prints what a typical program sees through mysql2. Arguments: URL, a second user, its password.
import mysql from "mysql2/promise";

const [uri, user, password] = process.argv.slice(2);
const connection = await mysql.createConnection({
  uri,
  multipleStatements: true,
  supportBigNumbers: true,
  dateStrings: true,
});

async function show(pending) {
  try {
    const [result, fields] = await pending;
    for (const field of (fields ?? []).flat().filter(Boolean)) {
      const { schema, table, name, columnType, columnLength, characterSet, flags, decimals } = field;
      console.log(schema, table, name, columnType, columnLength, characterSet, flags, decimals);
    }
    // The status also says whether session state was tracked, which is the server's choice.
    console.log(JSON.stringify(result, (key, value) => (key === "serverStatus" ? value & 3 : value)));
  } catch (error) {
    console.log(error.errno, error.sqlState, error.message);
  }
}

await connection.ping();
await show(connection.query("SELECT * FROM kinds ORDER BY id"));
await show(connection.execute("SELECT * FROM kinds WHERE id > ? ORDER BY id", [0]));
for (const value of [null, true, 0.1, "it's \\ 🌊", Buffer.from([0, 255, 39])]) {
  await show(connection.query("SELECT ? AS echo", [value]));
  await show(connection.execute("SELECT ? AS echo", [value]));
}
await show(connection.query("SELECT 1; DO 2; SELECT role FROM staff ORDER BY id"));
await show(connection.execute("SELECT absent FROM kinds"));

await connection.query("DROP TABLE IF EXISTS node_tour");
await connection.query("CREATE TABLE node_tour (id INT PRIMARY KEY AUTO_INCREMENT, body TEXT)");
await show(connection.query("INSERT INTO node_tour (body) VALUES ?", [[["a"], ["b"]]]));
await show(connection.execute("UPDATE node_tour SET body = ?", ["b"]));

await connection.query("SET @mark = 1");
await connection.beginTransaction();
await show(connection.execute("DELETE FROM node_tour WHERE id = ?", [1]));
await connection.changeUser({ user, password, database: "annex" });
await show(connection.query("SELECT @mark IS NULL AS forgotten, DATABASE() AS place"));
await show(connection.execute("SELECT * FROM store.node_tour ORDER BY id"));

await connection.end();
console.log("tour complete");
