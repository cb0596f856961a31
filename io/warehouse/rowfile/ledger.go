package rowfile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// WriteLedger writes a file under dir for each of the ledger's tables that has rows.
func WriteLedger(dir string, ledger *tables.Ledger) (written []tally.Output, err error) {
	err = errors.Join(
		writeAny(dir, tables.Sources, ledger.Sources, &written), writeAny(dir, tables.DaySources, ledger.DaySources, &written),
		writeAny(dir, tables.Claims, ledger.Claims, &written), writeAny(dir, tables.RunLog, ledger.Runs, &written))
	return written, err
}

func writeAny[R any](dir string, table tables.Table[R], rows []R, written *[]tally.Output) error {
	if len(rows) == 0 {
		return nil
	}
	path, err := Write(dir, table, rows)
	*written = append(*written, tally.Output{Table: table.Name, Path: path})
	return err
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
