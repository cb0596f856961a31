//go:build !cgo

package local

import (
	"context"
	"errors"

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

var errNoCgo = errors.New("this program was built without cgo, so it cannot query a local warehouse; install a C compiler and build it again")

// Read implements warehouse.Warehouse. Workers, which are built without cgo, never call it.
func (f *Folder) Read(context.Context) (warehouse.Reader, error) { return nil, errNoCgo }

func merge(context.Context, tables.Description, []string, string) error { return errNoCgo }
