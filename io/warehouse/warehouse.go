// Package warehouse says what Tallyline needs of the place where its numbers are kept.
package warehouse

import (
	"context"
	"fmt"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Warehouse holds the tables and views of package tables.
type Warehouse interface {
	// Location names the warehouse to other processes.
	Location() string
	// Lock makes the caller the one writer of a kind, and the warehouse itself if there is none yet.
	// If another holds the lock, it tells waiting who that is, and waits.
	Lock(ctx context.Context, kind string, settings Settings, waiting func(holder string)) (Writer, error)
	// Append publishes a live stream's rows, under the lock of the program that launched it. It calls
	// write to put them into files under a folder, and adds those in order. A repeat does no harm.
	Append(ctx context.Context, write func(dir string) ([]tally.Output, error)) error
	// Read opens the views.
	Read(ctx context.Context) (Reader, error)
	// Verify checks all that the warehouse holds, and changes nothing.
	Verify(ctx context.Context) (*Verdict, error)
}

// Writer publishes runs of one kind.
type Writer interface {
	// Staging is an empty folder for the run's own use, which goes when the writer closes or dies.
	Staging() string
	// Catalog returns the rows of all runs so far.
	Catalog(ctx context.Context) (*tables.Catalog, error)
	// Publish makes files of rows, and the catalog of one run, visible all at once.
	Publish(ctx context.Context, files []tally.Output, catalog *tables.Catalog) error
	// Advance appends a stream's progress, unless another writer has taken over the lock. The check
	// and the append are one step. Repeating it does no harm.
	Advance(ctx context.Context, progress tables.Progress) error
	// Compact drops some of the rows that live streams have superseded. Readers see no change.
	Compact(ctx context.Context) error
	// Expire deletes rows of detail that the views have hidden by the given date.
	Expire(ctx context.Context, today calendar.Day) error
	Close() error
}

// Querier runs SQL over the views.
type Querier interface {
	// Query calls header once, and then row for each row. The cells are valid until the next call.
	Query(ctx context.Context, sql string, header func(names []string) error, row func([]Cell) error) error
	// Dialect spells SQL for it.
	Dialect() tables.Dialect
}

// Reader is a Querier of all that a warehouse holds.
type Reader interface {
	Querier
	// Export writes the result of a query into Parquet files in a new folder.
	Export(ctx context.Context, sql, dir string) error
	// Settings returns those that the warehouse had when the reader opened.
	Settings() Settings
	Close() error
}

// AbsentError says that nothing has been published to a warehouse yet.
type AbsentError struct{ Location string }

func (e *AbsentError) Error() string {
	return fmt.Sprintf("there is no warehouse at %s yet; a backfill or a stream makes one", e.Location)
}
