package rowfile

import (
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// catalogPart is one of a catalog's tables.
type catalogPart struct {
	table string
	write func(dir string) (path string, err error) // no path if it has no rows
	read  func(path string) error
}

func partOf[R any](table tables.Table[R], rows *[]R) catalogPart {
	return catalogPart{
		table: table.Name,
		write: func(dir string) (string, error) {
			if len(*rows) == 0 {
				return "", nil
			}
			return Write(dir, table, *rows)
		},
		read: func(path string) error {
			return Each(path, func(found []R) error {
				*rows = append(*rows, found...)
				return nil
			})
		},
	}
}

// partsOf lists the tables in the order of writing: each comes after those that its rows rely on.
func partsOf(catalog *tables.Catalog) []catalogPart {
	return []catalogPart{
		partOf(tables.Sources, &catalog.Sources),
		partOf(tables.DaySources, &catalog.DaySources),
		partOf(tables.Claims, &catalog.Claims),
		partOf(tables.DraftClaims, &catalog.DraftClaims),
		partOf(tables.AlertLog, &catalog.Alerts),
		partOf(tables.Closings, &catalog.Closings),
		partOf(tables.QuotaRows, &catalog.Limits),
		partOf(tables.ProgressLog, &catalog.Progress),
		partOf(tables.RunLog, &catalog.Runs),
	}
}

// WriteCatalog writes a file under dir for each of the catalog's tables that has rows.
func WriteCatalog(dir string, catalog *tables.Catalog) (written []tally.Output, err error) {
	for _, part := range partsOf(catalog) {
		path, err := part.write(dir)
		if err != nil {
			return nil, err
		}
		if path != "" {
			written = append(written, tally.Output{Table: part.table, Path: path})
		}
	}
	return written, nil
}

// ReadCatalog reads each of a catalog's tables from its files.
func ReadCatalog(filesOf func(table string) ([]string, error)) (*tables.Catalog, error) {
	catalog := new(tables.Catalog)
	for _, part := range partsOf(catalog) {
		paths, err := filesOf(part.table)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if err := part.read(path); err != nil {
				return nil, err
			}
		}
	}
	return catalog, nil
}
