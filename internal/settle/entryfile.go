package settle

import (
	"crypto/rand"
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

// EntryColumns names the cells that EntryCells returns.
var EntryColumns = []string{
	"party", "currency", "action", "bill_id", "credit_id", "credit_kind", "amount", "tax_difference",
}

// EntryCells returns an entry as text.
func EntryCells(e *tables.Entry) []string {
	amount := decimal.FromBytes(e.Amount[:]).String()
	taxDifference := decimal.FromBytes(e.TaxDifference[:]).String()
	return []string{e.Party, e.Currency, e.Action, e.BillID, e.CreditID, e.CreditKind, amount, taxDifference}
}

// EntryFile is a CSV file of a run's entries. It is written beside its path, so that a run that
// fails leaves what is there.
type EntryFile struct {
	file   *os.File
	target string // that the file replaces on success; empty if it is written in place
	csv    *csv.Writer
}

// CreateEntryFile starts the file with its header.
func CreateEntryFile(path string) (*EntryFile, error) {
	f := new(EntryFile)
	if err := f.open(path); err != nil {
		return nil, err
	}
	f.csv = csv.NewWriter(f.file)
	return f, f.csv.Write(EntryColumns)
}

func (f *EntryFile) open(path string) (err error) {
	if isDevice(path) {
		f.file, err = os.Create(path)
		return err
	}
	mode := os.FileMode(0o666)
	if existing, err := os.Stat(path); err == nil {
		mode = existing.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	f.target = path
	beside := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text())
	f.file, err = os.OpenFile(beside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return err
}

// isDevice reports whether a path cannot be replaced, like a pipe or /dev/stdout.
func isDevice(path string) bool {
	if target, err := os.Stat(path); err == nil && !target.Mode().IsRegular() {
		return true
	}
	link, err := os.Lstat(path)
	return err == nil && strings.HasPrefix(path, "/dev/") && !link.Mode().IsRegular()
}

// Add writes some entries.
func (f *EntryFile) Add(entries []tables.Entry) error {
	for i := range entries {
		if err := f.csv.Write(EntryCells(&entries[i])); err != nil {
			return err
		}
	}
	return nil
}

// Close puts the file in its place if the run has succeeded, and else removes it.
func (f *EntryFile) Close(succeeded bool) error {
	f.csv.Flush()
	err := errors.Join(f.csv.Error(), f.file.Close())
	switch {
	case f.target == "":
		return err
	case err != nil || !succeeded:
		return errors.Join(err, os.Remove(f.file.Name()))
	}
	return os.Rename(f.file.Name(), f.target)
}
