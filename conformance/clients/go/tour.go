package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"math"
	"time"
)

func tour(db *sql.DB) {
	check(db.Ping())
	show(db.Query("SELECT * FROM kinds ORDER BY id"))
	show(db.Query("SELECT * FROM kinds WHERE id > ? ORDER BY id", 0))
	show(db.Query("SELECT ?, ?, ?, ?, ?, ?, ?, ?", nil, true, math.MinInt64, uint64(math.MaxUint64),
		0.1, `it's \ 🌊`, []byte{0, 0xff, '\''}, time.Date(2024, 2, 29, 1, 2, 3, 4000, time.UTC)))
	show(db.Query("SELECT id FROM kinds WHERE id = ?", -1))

	must(db.Exec("DROP TABLE IF EXISTS go_tour"))
	must(db.Exec("CREATE TABLE go_tour (id INT PRIMARY KEY AUTO_INCREMENT, body LONGBLOB)"))
	insert := must(db.Prepare("INSERT INTO go_tour (body) VALUES (?)"))
	// The driver sends the long one with COM_STMT_SEND_LONG_DATA when maxAllowedPacket is small.
	for _, body := range [][]byte{[]byte("short"), nil, bytes.Repeat([]byte{0, 0xfe}, 200_000)} {
		outcome(insert.Exec(body))
	}
	check(insert.Close())

	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		transaction := must(db.Begin())
		outcome(transaction.Exec("UPDATE go_tour SET body = CONCAT(body, ?) WHERE id < 3", "!"))
		check(end(transaction))
		show(db.Query("SELECT id, LENGTH(body), MD5(body) FROM go_tour ORDER BY id"))
	}

	outcome(db.Exec("INSERT INTO go_tour (id) VALUES (?)", 1))
	show(db.Query("SELECT absent FROM go_tour WHERE id = ?", 1))
	fmt.Println("tour complete")
}

func show(rows *sql.Rows, err error) {
	if err != nil {
		fmt.Println(err)
		return
	}
	columns := must(rows.ColumnTypes())
	for _, column := range columns {
		nullable, _ := column.Nullable()
		precision, scale, _ := column.DecimalSize()
		fmt.Println(column.Name(), column.DatabaseTypeName(), nullable, precision, scale)
	}
	for rows.Next() {
		row := make([]any, len(columns))
		check(rows.Scan(pointers(row)...))
		for _, cell := range row {
			if text, ok := cell.([]byte); ok {
				fmt.Printf("%q\n", text)
			} else {
				fmt.Printf("%T %v\n", cell, cell)
			}
		}
	}
	check(rows.Err())
}

func outcome(result sql.Result, err error) {
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("affected", must(result.RowsAffected()), "id", must(result.LastInsertId()))
}
