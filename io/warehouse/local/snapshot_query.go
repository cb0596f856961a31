//go:build cgo

package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
)

// engine is the one DuckDB of a follower. It has no views: each query brings those that it needs,
// over the files that it needs.
type engine struct {
	mutex  sync.Mutex
	duck   *duckDB
	views  []tables.View
	closed bool
}

func (e *engine) open(ctx context.Context, settings warehouse.Settings) (err error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.closed {
		return errors.New("the warehouse has been closed")
	}
	if e.duck != nil {
		return nil
	}
	if e.views, err = tables.Views(dialect, settings.Window); err != nil {
		return err
	}
	// The cache would keep the content of files long after a stream has merged them.
	e.duck, err = openDuckDB(ctx, "SET enable_external_file_cache = false;")
	return err
}

func (e *engine) close() error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.closed = true
	if e.duck == nil {
		return nil
	}
	return e.duck.Close()
}

// Read returns views that are right for a meter's rows within a span, and say nothing of others.
// A query of them begins with SELECT or WITH.
func (s *Snapshot) Read(ctx context.Context, meter string, span calendar.Span) (warehouse.Querier, error) {
	err := s.follower.engine.open(ctx, s.follower.settings)
	return &spanQuerier{Snapshot: s, meter: meter, span: span}, err
}

// spanQuerier reads only the files that may hold a meter's rows within a span.
type spanQuerier struct {
	*Snapshot
	meter string
	span  calendar.Span
}

func (*spanQuerier) Dialect() tables.Dialect { return dialect }

func (q *spanQuerier) Query(
	ctx context.Context, query string, header func([]string) error, row func([]warehouse.Cell) error,
) error {
	var definitions []string
	define := func(name, sql string) {
		definitions = append(definitions, fmt.Sprintf("%s AS NOT MATERIALIZED (\n%s\n)", name, sql))
	}
	neededTables, neededViews := needs(query, q.follower.tables, q.follower.engine.views)
	for _, table := range neededTables {
		sql, err := q.selectRows(table)
		if err != nil {
			return err
		}
		define(table.Name, sql)
	}
	for _, view := range neededViews {
		define(view.Name, view.SQL)
	}
	if rest, hasOwn := strings.CutPrefix(query, "WITH "); hasOwn {
		query = "WITH " + strings.Join(append(definitions, rest), ", ")
	} else if len(definitions) > 0 {
		query = "WITH " + strings.Join(definitions, ", ") + query
	}
	return q.follower.engine.duck.query(ctx, query, header, row)
}

func (q *spanQuerier) selectRows(table tables.Description) (string, error) {
	files, err := q.Files(table.Name, q.meter, q.span, 0)
	if err != nil {
		return "", err
	}
	listed := make([]stored, len(files))
	for i, file := range files {
		listed[i] = file.stored
	}
	whole, err := q.follower.folder.requireWhole(listed)
	sql := selectTable(table, whole)
	if len(whole) > 0 && hasColumn(table, "window_start") && hasColumn(table, "meter") {
		sql += fmt.Sprintf(" WHERE meter = %s AND window_start >= '%s' AND window_start < '%s'",
			dialect.Quote(q.meter), instant.Format(q.span.From), instant.Format(q.span.To))
	}
	return sql, err
}

func hasColumn(table tables.Description, name string) bool {
	return slices.ContainsFunc(table.Columns, func(column tables.Column) bool { return column.Name == name })
}
