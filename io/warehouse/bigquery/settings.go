package bigquery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

const (
	settingsTable = ownPrefix + "settings"
	// settingsLock is held while the settings, tables or views change.
	settingsLock = "settings"
)

// stored is the row of settingsTable.
type stored struct {
	Format   int    `bigquery:"format_version"`
	Window   int64  `bigquery:"window_nanoseconds"`
	Timezone string `bigquery:"timezone"`
	// Layout is the digest of the tables and views that were last made.
	Layout string `bigquery:"layout"`
}

func (s stored) settings() warehouse.Settings {
	return warehouse.Settings{Format: s.Format, Window: time.Duration(s.Window), Timezone: s.Timezone}
}

func (c connection) stored(ctx context.Context) (stored, error) {
	return onlyRow[stored](ctx, c, "read the settings of", settingsTable)
}

// layout is what this program wants a dataset to hold.
type layout struct {
	tables []tables.Description
	views  []tables.View
}

func (d *Dataset) layout(window time.Duration) (layout, error) {
	views, err := tables.Views(d.dialect(), window)
	return layout{append(tables.All(), commitsTable, countsTable), views}, err
}

func (l layout) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, l)))
}

func (l layout) names() (names []string) {
	for _, table := range l.tables {
		names = append(names, table.Name)
	}
	for _, view := range l.views {
		names = append(names, view.Name)
	}
	return names
}

// found makes the dataset a warehouse, unless it is one. It refuses to overwrite others' tables.
func (c connection) found(ctx context.Context) error {
	if err := c.ensureDataset(ctx); err != nil {
		return err
	}
	present, err := c.relations(ctx)
	if err != nil || present[settingsTable] {
		return err
	}
	wanted, err := c.layout(0)
	if err != nil {
		return err
	}
	for _, name := range wanted.names() {
		if present[name] {
			return fmt.Errorf("%s holds %s but no %s, so it is not a warehouse; give --warehouse an empty or new dataset", c, name, settingsTable)
		}
	}
	return c.seed(ctx, settingsTable, fmt.Sprintf(
		"CAST(%d AS INT64) AS format_version, CAST(0 AS INT64) AS window_nanoseconds, '' AS timezone, '' AS layout", tables.FormatVersion))
}

// seed creates a table together with its one row, so that no race can give it two.
func (c connection) seed(ctx context.Context, table, columns string) error {
	err := c.exec(ctx, "prepare "+table+" in", fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS SELECT %s", c.relation(table), columns))
	if err != nil {
		if present, _ := c.relations(ctx); present[table] { // another writer was making it too
			return nil
		}
	}
	return err
}

// change is what a dataset lacks.
type change struct {
	settings warehouse.Settings
	layout   layout
	// Whether the settings are to be stored, and the tables and views to be made.
	fixes, migrates bool
	// uncounted says that its rows are from before commits counted them.
	uncounted bool
}

func (c connection) planChange(ctx context.Context, wanted warehouse.Settings, withNumbers bool) (plan change, err error) {
	has, err := c.stored(ctx)
	if err == nil {
		err = has.settings().Accept(wanted)
	}
	if err != nil {
		return plan, err
	}
	plan.settings = has.settings()
	if withNumbers && !plan.settings.Fixed() && wanted.Fixed() {
		plan.settings, plan.fixes = wanted, true
	}
	if plan.layout, err = c.layout(plan.settings.Window); err != nil {
		return plan, err
	}
	plan.uncounted = has.Format == 1
	present, err := c.relations(ctx)
	plan.migrates = has.Format != tables.FormatVersion || has.Layout != plan.layout.digest() || slices.ContainsFunc(plan.layout.names(), func(name string) bool { return !present[name] })
	return plan, err
}

// migrate refuses other settings than the warehouse has, and brings its tables and views up to date.
// With its first numbers, a warehouse gets its window and timezone.
func (c connection) migrate(ctx context.Context, wanted warehouse.Settings, withNumbers bool) error {
	plan, err := c.planChange(ctx, wanted, withNumbers)
	if err != nil || !plan.fixes && !plan.migrates {
		return err
	}
	lock, err := c.acquire(ctx, settingsLock, func(string) {})
	if err != nil {
		return err
	}
	defer lock.release() //nolint:errcheck // it then lapses
	if plan, err = c.planChange(ctx, wanted, withNumbers); err != nil || !plan.fixes && !plan.migrates {
		return err
	}
	for _, table := range plan.layout.tables {
		if err := c.ensureTable(ctx, table); err != nil {
			return err
		}
	}
	for _, view := range plan.layout.views {
		if err := c.ensureView(ctx, view); err != nil {
			return err
		}
	}
	if plan.uncounted {
		if err := c.countEarlierRows(ctx); err != nil {
			return err
		}
	}
	err = c.exec(ctx, "store the settings of", fmt.Sprintf(
		"UPDATE %s SET window_nanoseconds = %d, timezone = %s, layout = %s, format_version = %d WHERE window_nanoseconds = 0 OR window_nanoseconds = %[2]d AND timezone = %[3]s",
		c.relation(settingsTable), int64(plan.settings.Window), quote(plan.settings.Timezone), quote(plan.layout.digest()), tables.FormatVersion))
	if err != nil {
		return err
	}
	// Had the lease lapsed meanwhile, another writer might have fixed other settings.
	has, err := c.stored(ctx)
	if err != nil {
		return err
	}
	return has.settings().Accept(wanted)
}

// checkReadable writes nothing, so that those who may only query can call it.
func (c connection) checkReadable(ctx context.Context) (warehouse.Settings, error) {
	has, err := c.stored(ctx)
	if hasStatus(err, http.StatusNotFound) {
		err = &warehouse.AbsentError{Location: c.String()}
	} else if err == nil {
		err = has.settings().CheckFormat()
	}
	return has.settings(), err
}
