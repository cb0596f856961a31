package ledger

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
)

// Queries bring rows back from the warehouse. Each gives rows of the table whose name is its key.
type Queries map[string]string

// AllVersions is the query for every stored version.
const AllVersions = "SELECT * FROM document_versions"

// What a run without an index needs from the warehouse.
var (
	Versions  = Queries{tables.DocumentRows.Name: AllVersions}
	Standings = Queries{
		tables.EntryRows.Name: "SELECT * FROM allocations",
		tables.BillRows.Name:  "SELECT party, currency, bill_id, date, amount, open_amount, held FROM bill_status",
		tables.AccountRows.Name: "SELECT party, currency, open_amount, unused_credit, oldest_open_date, blocked " +
			"FROM arrears",
	}
)

// Export writes the results under a new folder within parent. Each file's own folder is named for its table.
func (q Queries) Export(ctx context.Context, from warehouse.Reader, parent string) ([]files.File, error) {
	dir, err := os.MkdirTemp(parent, "stored-")
	if err != nil {
		return nil, err
	}
	for table, query := range q {
		if err := from.Export(ctx, query, filepath.Join(dir, table)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", table, err)
		}
	}
	outputs, err := rowfile.List(dir)
	var exported []files.File
	for _, output := range outputs {
		exported = append(exported, files.File{Path: output.Path, Size: 1})
	}
	return exported, err
}

// EachStored visits the rows of a table that a query gives. It exports them to a scratch folder.
func EachStored[R any](
	ctx context.Context, from warehouse.Reader, scratch string, table tables.Table[R], query string, visit func(*R),
) error {
	exported, err := Queries{table.Name: query}.Export(ctx, from, scratch)
	if err != nil {
		return err
	}
	for _, file := range exported {
		if err := EachRow(file.Path, visit); err != nil {
			return err
		}
	}
	return nil
}

// EachRow visits the rows of an exported file.
func EachRow[R any](path string, visit func(*R)) error {
	return rowfile.Each(path, func(rows []R) error {
		for i := range rows {
			visit(&rows[i])
		}
		return nil
	})
}

// VersionOf returns the version that a row stores.
func VersionOf(row *tables.Document) document.Version {
	kind, _ := document.KindOf(row.Kind)
	v := document.Version{
		Kind: kind,
		ID:   row.ID,
		Content: document.Content{
			Deleted:  row.Deleted,
			PartyID:  row.PartyID,
			Date:     row.Date,
			Amount:   optionalOf(row.Amount).Decimal,
			Currency: row.Currency,
			Status:   row.Status,
			TaxRate:  optionalOf(row.TaxRate),
			Columns:  row.Others,
		},
		Position: document.Position{Version: optionalOf(row.Version), Log: row.Binlog},
		Source:   document.UnknownSource,
		Stored:   true,
	}
	if row.Source != nil && row.Mapping != nil {
		v.Source = document.Source(*row.Source)
		v.Mapping = *row.Mapping
	}
	if row.SnapshotAt != nil {
		v.Position.SnapshotAt = int64(*row.SnapshotAt)
	}
	return v
}

func optionalOf(n tables.Number) document.Optional {
	if n == nil {
		return document.Optional{}
	}
	return document.Some(decimal.FromBytes(n[:]))
}
