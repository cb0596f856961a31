// Package rowfile reads and writes a table's rows as Parquet files, in pure Go.
package rowfile

import (
	"crypto/rand"
	"errors"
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

// open reads a file's footer. The caller closes the file.
func open(path string) (*parquet.File, io.Closer, error) {
	file, err := blob.At(path).Open(path)
	if err != nil {
		return nil, nil, err
	}
	buffer := min(max(file.Size()/8, 4<<10), 1<<20)
	if blob.IsRemote(path) { // where each read is a request
		buffer = 2 << 20
	}
	opened, err := parquet.OpenFile(file, file.Size(), parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true), parquet.ReadBufferSize(int(buffer)))
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s is damaged: %w", path, err), file.Close())
	}
	return opened, file, nil
}

// Each visits a file's rows, some at a time. They are valid until the next visit.
func Each[R any](path string, visit func([]R) error) error {
	opened, file, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := parquet.NewGenericReader[R](opened)
	rows := make([]R, min(opened.NumRows()+1, tables.BatchRows))
	defer reader.Close()
	for {
		n, err := reader.Read(rows)
		if err != nil && err != io.EOF {
			return fmt.Errorf("%s is damaged: %w", path, err)
		}
		if visitErr := visit(rows[:n]); visitErr != nil || err == io.EOF {
			return visitErr
		}
	}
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
