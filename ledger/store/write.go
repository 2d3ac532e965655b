package store

import (
	"context"
	"database/sql"
	"strings"
)

// Batch is rows that are written together.
type Batch struct {
	Calls []Call
	Tools []Tool
	Trips []Trip
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.Calls) + len(b.Tools) + len(b.Trips) }

// Write stores all of a batch or none of it. Writing an empty batch creates,
// checks or upgrades the file.
func (s *Store) Write(ctx context.Context, batch Batch) error {
	return s.update(ctx, func(tx *sql.Tx) error {
		if err := insert(tx, "calls", callColumns, batch.Calls); err != nil {
			return err
		}
		if err := insert(tx, "tools", toolColumns, batch.Tools); err != nil {
			return err
		}
		if err := insert(tx, "trips", tripColumns, batch.Trips); err != nil {
			return err
		}
		return addSpend(tx, batch.Calls)
	})
}

// insert takes no context: the transaction has one, and the driver would
// start a goroutine to watch it for every row.
func insert[T any, P row[T]](tx *sql.Tx, table, columns string, rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	placeholders := "?" + strings.Repeat(", ?", strings.Count(columns, ","))
	statement, err := tx.Prepare("INSERT INTO " + table + " (" + columns + ") VALUES (" + placeholders + ")")
	if err != nil {
		return err
	}
	defer func() { _ = statement.Close() }()
	for i := range rows {
		if _, err := statement.Exec(P(&rows[i]).fields()...); err != nil {
			return err
		}
	}
	return nil
}
