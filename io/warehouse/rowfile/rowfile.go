// Package rowfile reads and writes a table's rows as Parquet files, in pure Go.
package rowfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"

	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Extension ends the name of each whole file. One that is being written has another.
const Extension = ".parquet"

// Write stores rows in a new file under dir, in the folder of their table, and returns its path.
// The file appears whole and durable, or not at all.
func Write[R any](dir string, table tables.Table[R], parts ...[]R) (string, error) {
	path := filepath.Join(dir, table.Name, strings.ToLower(rand.Text()[:16]))
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = write(path, parts)
	}
	if err == nil {
		err = os.Rename(path, path+Extension)
	}
	if err != nil {
		_ = os.Remove(path) // if it was made at all
		return "", fmt.Errorf("writing %s: %w", table.Name, err)
	}
	return path + Extension, nil
}

func write[R any](path string, parts [][]R) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	writer := parquet.NewGenericWriter[R](file, parquet.Compression(&parquet.Snappy), parquet.DataPageStatistics(false))
	for _, rows := range parts {
		if _, err := writer.Write(rows); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(writer.Close(), file.Sync(), file.Close())
}

// Each visits a file's rows, some at a time. They are valid until the next visit.
func Each[R any](path string, visit func([]R) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	opened, err := parquet.OpenFile(file, info.Size(), parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true))
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	reader, rows := parquet.NewGenericReader[R](opened), make([]R, min(opened.NumRows()+1, tables.BatchRows))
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
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, Extension) {
			files = append(files, tally.Output{Table: filepath.Base(filepath.Dir(path)), Path: path})
		}
		return err
	})
	return files, err
}
