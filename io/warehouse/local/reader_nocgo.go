//go:build !cgo

package local

import (
	"context"
	"errors"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

var errNoCgo = errors.New("this program was built without cgo, so it cannot query a local warehouse; " +
	"install a C compiler and build it again")

// Read implements warehouse.Warehouse. Workers, which are built without cgo, never call it.
func (f *Folder) Read(context.Context) (warehouse.Reader, error) { return nil, errNoCgo }

func merge(context.Context, tables.Description, []stored, string) error { return errNoCgo }

type engine struct{}

func (*engine) close() error { return nil }

// Read needs cgo.
func (s *Snapshot) Read(context.Context, string, calendar.Span) (warehouse.Querier, error) {
	return nil, errNoCgo
}
