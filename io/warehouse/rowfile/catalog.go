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

// partsOf lists what a row relies on before that row.
func partsOf(l *tables.Catalog) []catalogPart {
	return []catalogPart{
		partOf(tables.Sources, &l.Sources), partOf(tables.DaySources, &l.DaySources), partOf(tables.Claims, &l.Claims),
		partOf(tables.DraftClaims, &l.DraftClaims), partOf(tables.AlertLog, &l.Alerts), partOf(tables.Closings, &l.Closings),
		partOf(tables.QuotaRows, &l.Limits), partOf(tables.ProgressLog, &l.Progress), partOf(tables.RunLog, &l.Runs),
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
		for i := 0; i < len(paths) && err == nil; i++ {
			err = part.read(paths[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return catalog, nil
}
