// Package rowfile reads and writes a table's rows as Parquet files, in pure Go.
package rowfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/blob"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Extension ends the name of each whole file. One that is being written has another.
const Extension = ".parquet"

// Write stores rows in a new file under dir, in the folder of their table, and returns its path.
// The file appears whole and durable, or not at all.
func Write[R any](dir string, table tables.Table[R], parts ...[]R) (string, error) {
	var draft Draft[R]
	for _, rows := range parts {
		draft.Add(rows)
	}
	return draft.Write(dir, table)
}

// Draft holds the rows of a file to come, encoded. The zero value is empty.
type Draft[R any] struct{ encoder *encoder }

// Add encodes rows, which the caller may then reuse.
func (d *Draft[R]) Add(rows []R) {
	if d.encoder == nil {
		d.encoder = newEncoder(layoutOf[R]())
	}
	for some := range slices.Chunk(rows, stride) {
		d.encoder.add(unsafe.Pointer(&some[0]), len(some))
	}
}

// Len returns the number of rows.
func (d *Draft[R]) Len() int {
	if d.encoder == nil {
		return 0
	}
	return int(d.encoder.rows)
}

// Write is the package's Write for the rows so far. It empties the draft.
func (d *Draft[R]) Write(dir string, table tables.Table[R]) (string, error) {
	d.Add(nil)
	e := d.encoder
	d.encoder = nil
	defer encoders.Put(e)
	path, create := blob.Join(dir, table.Name, strings.ToLower(rand.Text()[:16])+Extension), createOnDisk
	if blob.IsRemote(dir) {
		create = blob.CreateUnique
	}
	if err := create(path, e.writeTo); err != nil {
		return "", fmt.Errorf("writing %s: %w", table.Name, err)
	}
	return path, nil
}

// createOnDisk does not sync the folder, which the file leaves when it is published.
func createOnDisk(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	draft, err := os.Create(strings.TrimSuffix(path, Extension))
	if err != nil {
		return err
	}
	if err = errors.Join(write(draft), draft.Sync(), draft.Close()); err == nil {
		return os.Rename(draft.Name(), path)
	}
	return errors.Join(err, os.Remove(draft.Name()))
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
	reader, rows := newReader[R](opened), make([]R, min(opened.NumRows()+1, tables.BatchRows))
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
