// Drives go-sql-driver/mysql.
//
//	client DSN tour                          prints what a typical program would see
//	client DSN rows SQL [PARAMETER...]       prints a prepared statement's rows as JSON
//	client DSN drain text|prepared PAUSE SQL counts a result, with a pause after its first row
package main

import (
	"database/sql"
	"encoding/json"
	"log"
	"os"
	"time"

	_ "github.com/go-sql-driver/mysql"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: client DSN tour|rows|drain ...")
	}
	db := must(sql.Open("mysql", os.Args[1]))
	defer db.Close()
	db.SetMaxOpenConns(1)

	switch command, args := os.Args[2], os.Args[3:]; {
	case command == "tour":
		tour(db)
	case command == "rows" && len(args) >= 1:
		printRows(db, args[0], args[1:])
	case command == "drain" && len(args) == 3:
		drain(db, args[0], must(time.ParseDuration(args[1])), args[2])
	default:
		log.Fatalf("cannot read the command %q", os.Args[2:])
	}
}

func printRows(db *sql.DB, query string, texts []string) {
	var parameters []any
	for _, text := range texts {
		parameters = append(parameters, text)
	}
	rows := must(must(db.Prepare(query)).Query(parameters...))
	all := [][]*string{}
	for rows.Next() {
		row := make([]*string, len(must(rows.Columns())))
		check(rows.Scan(pointers(row)...))
		all = append(all, row)
	}
	check(rows.Err())
	check(json.NewEncoder(os.Stdout).Encode(all))
}

func drain(db *sql.DB, protocol string, pause time.Duration, query string) {
	started := time.Now()
	var rows *sql.Rows
	if protocol == "prepared" {
		rows = must(must(db.Prepare(query)).Query())
	} else {
		rows = must(db.Query(query))
	}
	row := make([]sql.RawBytes, len(must(rows.Columns())))
	targets := pointers(row)
	count, bytes := 0, 0
	for rows.Next() {
		check(rows.Scan(targets...))
		for _, cell := range row {
			bytes += len(cell)
		}
		if count++; count == 1 {
			time.Sleep(pause)
		}
	}
	check(rows.Err())
	totals := map[string]any{"rows": count, "bytes": bytes, "seconds": time.Since(started).Seconds()}
	check(json.NewEncoder(os.Stdout).Encode(totals))
}

func pointers[T any](row []T) []any {
	targets := make([]any, len(row))
	for i := range row {
		targets[i] = &row[i]
	}
	return targets
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
