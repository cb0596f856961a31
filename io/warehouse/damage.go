package warehouse

import (
	"context"
	"fmt"

	"tallyline/schemas/calendar"
)

// Fault is a stored file, or a table, that is not as it was written.
type Fault struct {
	// Path, Problem and Repair are for people, as in "Path: Problem; Repair".
	Path, Problem, Repair string
	// Harmless says that no current number depends on it.
	Harmless bool
	// Table is that of its rows, if it has any.
	Table string
	// RunID is the run that wrote it, if only one did.
	RunID string
	// FirstDay and LastDay bound the days of its rows. They are zero if that is not known.
	FirstDay, LastDay calendar.Day
}

func (f *Fault) Error() string { return fmt.Sprintf("%s: %s; %s", f.Path, f.Problem, f.Repair) }

// MayHold reports whether rows of a day may be among those damaged.
func (f *Fault) MayHold(day calendar.Day) bool {
	return f.FirstDay == 0 || f.FirstDay <= day && day <= f.LastDay
}

// Verdict is what Verify found.
type Verdict struct {
	// Checked says what was looked at, such as "12 files".
	Checked string
	Faults  []*Fault
}

// Mendable is a Warehouse of files, whose damage a backfill can repair or a user can accept.
type Mendable interface {
	// DamagedDays returns the days whose final numbers have a damaged file.
	DamagedDays(ctx context.Context) ([]calendar.Day, error)
	// AcceptLoss gives up what is damaged, where that changes no bill, and returns those faults. It
	// calls before ahead of each file of rows, and keeps the file if that fails.
	AcceptLoss(ctx context.Context, before func(*Fault) error) ([]*Fault, error)
}

// Narrower is a Reader that can check the usage of some days alone.
type Narrower interface {
	Within(ctx context.Context, first, last calendar.Day) (Reader, error)
}

// FileReader is a Reader that checks each file of the tables that a query reads.
type FileReader interface {
	SkipDamaged(table string) ([]*Fault, error)
}

// Within returns a reader of the same usage for queries that look only at some days. Damage to
// other days' usage costs it nothing. The caller closes it.
func Within(ctx context.Context, r Reader, first, last calendar.Day) (Reader, error) {
	if narrower, ok := r.(Narrower); ok {
		return narrower.Within(ctx, first, last)
	}
	return borrowed{r}, nil
}

// borrowed is a reader that its owner closes.
type borrowed struct{ Reader }

func (borrowed) Close() error { return nil }

// SkipDamaged lets the reader's queries do without a table's damaged files, and returns those. The
// caller answers for the rows that are then missing.
func SkipDamaged(r Reader, table string) ([]*Fault, error) {
	if files, ok := r.(FileReader); ok {
		return files.SkipDamaged(table)
	}
	return nil, nil
}
