//go:build cgo

package local

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// reader is a DuckDB of its own, whose views list the files that were published when it opened. It
// checks a table's files, and defines it, when a query first needs it. It takes no lock, and
// writers never wait for it.
type reader struct {
	*duckDB
	folder   *Folder
	settings warehouse.Settings
	contents *contents
	// wanted leaves out files that no query will look at.
	wanted func(stored) bool

	mutex   sync.Mutex // guards the rest
	views   []tables.View
	defined map[string]bool
	checked map[string]*checkedTable
}

type checkedTable struct {
	whole  []stored
	faults []*warehouse.Fault
}

// Read implements warehouse.Warehouse.
func (f *Folder) Read(ctx context.Context) (warehouse.Reader, error) {
	found, err := f.contents()
	if err != nil {
		return nil, err
	}
	settings, err := f.readSettings() // only now, since the first numbers may just have fixed them
	if err != nil {
		return nil, err
	}
	return f.newReader(ctx, settings, found, func(stored) bool { return true })
}

func (f *Folder) newReader(
	ctx context.Context, settings warehouse.Settings, c *contents, wanted func(stored) bool,
) (warehouse.Reader, error) {
	duck, err := openDuckDB(ctx, "")
	if err != nil {
		return nil, err
	}
	return &reader{
		duckDB: duck, folder: f, settings: settings, contents: c, wanted: wanted,
		defined: map[string]bool{}, checked: map[string]*checkedTable{},
	}, nil
}

// Within implements warehouse.Narrower.
func (r *reader) Within(ctx context.Context, first, last calendar.Day) (warehouse.Reader, error) {
	return r.folder.newReader(ctx, r.settings, r.contents, func(file stored) bool {
		isUsage := isFinal(file.Table) || isFast(file.Table) || file.Table == tables.ExpectedRows.Name
		return !isUsage || file.touches(first, last)
	})
}

// SkipDamaged implements warehouse.FileReader.
func (r *reader) SkipDamaged(table string) ([]*warehouse.Fault, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	checked, err := r.check(table)
	if err != nil {
		return nil, err
	}
	faults := checked.faults
	checked.faults = nil
	return faults, nil
}

func (r *reader) check(table string) (*checkedTable, error) {
	if r.checked[table] != nil {
		return r.checked[table], nil
	}
	files := slices.DeleteFunc(r.contents.of(table), func(file stored) bool { return !r.wanted(file) })
	whole, diagnoses, err := r.folder.diagnose(r.contents, files)
	if err != nil {
		return nil, err
	}
	r.checked[table] = &checkedTable{whole: whole, faults: faultsOf(diagnoses)}
	return r.checked[table], nil
}

// prepare defines what a query needs, unless it could read a damaged file.
func (r *reader) prepare(ctx context.Context, query string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	definitions, err := r.definitionsFor(query)
	if err != nil {
		return err
	}
	for _, view := range definitions {
		// Others may share the reader, so a definition is not broken off.
		create := fmt.Sprintf("CREATE VIEW %s AS %s", view.Name, view.SQL)
		if _, err := r.db.ExecContext(context.WithoutCancel(ctx), create); err != nil {
			return fmt.Errorf("opening %s: %w", r.folder.dir, err)
		}
		r.defined[view.Name] = true
	}
	return nil
}

// definitionsFor returns the tables and views that a query needs and that are not defined yet.
func (r *reader) definitionsFor(query string) (definitions []tables.View, err error) {
	if r.views == nil {
		if r.views, err = tables.Views(dialect, r.settings.Window); err != nil {
			return nil, err
		}
	}
	neededTables := tables.All()
	neededViews := r.views
	if !indirect.MatchString(query) {
		neededTables, neededViews = needs(query, neededTables, neededViews)
	}
	for _, table := range neededTables {
		checked, err := r.check(table.Name)
		if err != nil {
			return nil, err
		}
		for _, fault := range checked.faults {
			if !fault.Harmless || readsSuperseded(query, table.Name) {
				return nil, fault
			}
		}
		if !r.defined[table.Name] {
			definitions = append(definitions, tables.View{Name: table.Name, SQL: selectTable(table, checked.whole)})
		}
	}
	for _, view := range neededViews {
		if !r.defined[view.Name] {
			definitions = append(definitions, view)
		}
	}
	return definitions, nil
}

func (r *reader) Dialect() tables.Dialect { return dialect }

func (r *reader) Settings() warehouse.Settings { return r.settings }

func (r *reader) Export(ctx context.Context, query, dir string) error {
	if err := r.prepare(ctx, query); err != nil {
		return err
	}
	const options = "FORMAT parquet, PER_THREAD_OUTPUT, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 256"
	_, err := r.db.ExecContext(ctx, fmt.Sprintf("COPY (%s) TO %s (%s)", query, quote(dir), options))
	return err
}

func (r *reader) Query(
	ctx context.Context, query string, header func([]string) error, row func([]warehouse.Cell) error,
) error {
	if err := r.prepare(ctx, query); err != nil {
		return err
	}
	return r.query(ctx, query, header, row)
}
