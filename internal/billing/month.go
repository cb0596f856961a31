package billing

import (
	"context"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// month is a billing period, with what the config and the catalog say. It is only read.
type month struct {
	period   string
	config   *config.Config
	catalog  *tables.Catalog
	claimSet *claims.Set         // of the current final numbers
	files    *claims.FileHistory // behind those
	configs  claims.Configs
	closings map[string]tables.Closing // the latest of each closed period
}

func newMonth(c *config.Config, catalog *tables.Catalog, period string) month {
	closings := map[string]tables.Closing{}
	for _, closing := range catalog.Closings {
		if closing.Revision > closings[closing.Period].Revision {
			closings[closing.Period] = closing
		}
	}
	return month{
		period:   period,
		config:   c,
		catalog:  catalog,
		claimSet: claims.Current(tables.Backfill, catalog.Claims),
		files:    claims.FileHistoryOf(catalog),
		configs:  claims.ConfigsOf(tables.Run{}, catalog),
		closings: closings,
	}
}

// other returns another period of the same warehouse.
func (m month) other(period string) month {
	m.period = period
	return m
}

func (m month) isClosed(period string) bool {
	_, closed := m.closings[period]
	return closed
}

func (m month) closedPeriods() []string { return slices.Sorted(maps.Keys(m.closings)) }

// prices returns those that the month closed with, or the config's if it is open.
func (m month) prices() ([]config.Price, error) {
	if closing, closed := m.closings[m.period]; closed {
		return closing.PriceList()
	}
	return m.config.Prices, nil
}

func (m month) span() calendar.Span { return run.SpanOf(m.config.Calendar(), m.period) }

func (m month) days() []calendar.Day { return m.config.Calendar().Days(m.span()) }

func (m month) firstDay() calendar.Day { return m.config.Calendar().Day(m.span().From) }

func (m month) lastDay() calendar.Day { return m.config.Calendar().Day(m.span().To - 1) }

// windowsSQL holds for the rows of the month's windows.
func (m month) windowsSQL() string { return run.Within(m.config.Calendar(), m.span()) }

// narrow returns a reader that leaves out other months' usage, whose files then need no checking.
func (m month) narrow(ctx context.Context, reader warehouse.Reader) (warehouse.Reader, error) {
	return warehouse.Within(ctx, reader, m.firstDay(), m.lastDay())
}
