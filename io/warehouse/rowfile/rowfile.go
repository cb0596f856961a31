// Package rowfile reads and writes a table's rows as Parquet files, in pure Go.
package rowfile

import (
	"crypto/rand"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/blob"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Extension ends the name of each whole file. One that is being written has none.
const Extension = ".parquet"

// Write stores rows in a new file under dir, in the folder of their table, and returns its path.
// The file appears whole and durable, or not at all.
func Write[R any](dir string, table tables.Table[R], parts ...[]R) (string, error) {
	return store(dir, table.Name, func(w io.Writer) error {
		writer := newWriter[R](w)
		for _, rows := range parts {
			if _, err := writer.Write(rows); err != nil {
				return err
			}
		}
		return writer.Close()
	})
}

func newWriter[R any](w io.Writer) *parquet.GenericWriter[R] {
	return parquet.NewGenericWriter[R](w, optionsFor(tables.Table[R]{}.Describe())...)
}

func store(dir, table string, write func(io.Writer) error) (string, error) {
	path := blob.Join(dir, table, strings.ToLower(rand.Text()[:16])+Extension)
	if err := blob.CreateUnique(path, write); err != nil {
		return "", fmt.Errorf("writing %s: %w", table, err)
	}
	return path, nil
}

// List returns the whole files under dir, each of the table that its folder names.
func List(dir string) (files []tally.Output, err error) {
	entries, err := blob.Walk(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Path, Extension) {
			files = append(files, tally.Output{Table: filepath.Base(filepath.Dir(entry.Path)), Path: entry.Path})
		}
	}
	return files, err
}
