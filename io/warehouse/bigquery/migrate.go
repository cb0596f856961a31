package bigquery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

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

// create makes the dataset a warehouse, unless it is one. It refuses to overwrite others' tables.
func (c connection) create(ctx context.Context) error {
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
			return fmt.Errorf("%s holds %s but no %s, so it is not a warehouse; "+
				"give --warehouse an empty or new dataset", c, name, settingsTable)
		}
	}
	const columns = "CAST(%d AS INT64) AS format_version, CAST(0 AS INT64) AS window_nanoseconds, " +
		"'' AS timezone, '' AS layout"
	return c.seed(ctx, settingsTable, fmt.Sprintf(columns, tables.FormatVersion))
}

// seed creates a table together with its one row, so that no race can give it two.
func (c connection) seed(ctx context.Context, table, columns string) error {
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS SELECT %s", c.relation(table), columns)
	err := c.exec(ctx, "prepare "+table+" in", create)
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
	// needed says that the settings are to be fixed, or the tables and views to be made.
	needed bool
	// uncounted says that its rows are from before commits counted them.
	uncounted bool
}

func (c connection) planChange(ctx context.Context, wanted warehouse.Settings, withNumbers bool) (*change, error) {
	has, err := c.readSettings(ctx)
	if err != nil {
		return nil, err
	}
	plan := &change{settings: has.settings(), uncounted: has.Format == 1}
	if err := plan.settings.Accept(wanted); err != nil {
		return nil, err
	}
	fixes := withNumbers && !plan.settings.Fixed() && wanted.Fixed()
	if fixes {
		plan.settings = wanted
	}
	if plan.layout, err = c.layout(plan.settings.Window); err != nil {
		return nil, err
	}
	present, err := c.relations(ctx)
	if err != nil {
		return nil, err
	}
	outdated := has.Format != tables.FormatVersion || has.Layout != plan.layout.digest()
	incomplete := slices.ContainsFunc(plan.layout.names(), func(name string) bool { return !present[name] })
	plan.needed = fixes || outdated || incomplete
	return plan, nil
}

// migrate refuses other settings than the warehouse has, and brings its tables and views up to date.
// With its first numbers, a warehouse gets its window and timezone.
func (c connection) migrate(ctx context.Context, wanted warehouse.Settings, withNumbers bool) error {
	plan, err := c.planChange(ctx, wanted, withNumbers)
	if err != nil || !plan.needed {
		return err
	}
	lock, err := c.acquire(ctx, settingsLock, func(string) {})
	if err != nil {
		return err
	}
	defer lock.release() //nolint:errcheck // it then lapses

	// Another writer may have made the change while this one waited.
	plan, err = c.planChange(ctx, wanted, withNumbers)
	if err != nil || !plan.needed {
		return err
	}
	if err := c.apply(ctx, plan); err != nil {
		return err
	}
	// Had the lease lapsed meanwhile, another writer might have fixed other settings.
	has, err := c.readSettings(ctx)
	if err != nil {
		return err
	}
	return has.settings().Accept(wanted)
}

// storeSettings changes nothing if another window or timezone has been fixed.
const storeSettings = "UPDATE %s SET window_nanoseconds = %d, timezone = %s, layout = %s, format_version = %d " +
	"WHERE window_nanoseconds = 0 OR window_nanoseconds = %[2]d AND timezone = %[3]s"

// apply stores the settings last, so after a crash the next writer makes the change again.
func (c connection) apply(ctx context.Context, plan *change) error {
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
	update := fmt.Sprintf(storeSettings, c.relation(settingsTable), int64(plan.settings.Window),
		quote(plan.settings.Timezone), quote(plan.layout.digest()), tables.FormatVersion)
	return c.exec(ctx, "store the settings of", update)
}
