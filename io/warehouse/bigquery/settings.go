package bigquery

import (
	"context"
	"time"

	"tallyline/io/warehouse"
)

const (
	settingsTable = ownPrefix + "settings"
	// settingsLock is held while the settings, tables or views change.
	settingsLock = "settings"
)

// settingsRow is the row of settingsTable.
type settingsRow struct {
	Format   int    `bigquery:"format_version"`
	Window   int64  `bigquery:"window_nanoseconds"`
	Timezone string `bigquery:"timezone"`
	// Layout is the digest of the tables and views that were last made.
	Layout string `bigquery:"layout"`
}

func (s settingsRow) settings() warehouse.Settings {
	return warehouse.Settings{Format: s.Format, Window: time.Duration(s.Window), Timezone: s.Timezone}
}

func (c connection) readSettings(ctx context.Context) (settingsRow, error) {
	return onlyRow[settingsRow](ctx, c, "read the settings of", settingsTable)
}
