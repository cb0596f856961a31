package pricing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/property"
	"tallyline/schemas/tables"
)

// Activity is what the runs behind a month's final numbers saw. It tells a meter that had no events
// from one that counts none of them.
type Activity struct {
	period  string
	config  *config.Config
	catalog *tables.Catalog
	claims  []tables.Claim
	counted map[string][]string // the runs with rows, by meter
	notes   map[runDay][]tables.TypeNote
	noted   map[string]bool // the runs with notes, which the first release did not write
}

type runDay struct{ run, day string }

// ReadActivity takes the month's current claims, and its windows as a condition in SQL.
func ReadActivity(
	ctx context.Context, reader warehouse.Reader, c *config.Config, catalog *tables.Catalog,
	period, windows string, claims []tables.Claim,
) (*Activity, error) {
	a := &Activity{
		period: period, config: c, catalog: catalog, claims: claims,
		counted: map[string][]string{}, notes: map[runDay][]tables.TypeNote{}, noted: map[string]bool{},
	}
	counted := "SELECT DISTINCT meter, run_id FROM usage_final WHERE " + windows
	err := warehouse.Each(ctx, reader, counted, func(row []warehouse.Cell) error {
		a.counted[row[0].Text] = append(a.counted[row[0].Text], row[1].Text)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return a, a.readNotes(ctx, reader)
}

func (a *Activity) readNotes(ctx context.Context, reader warehouse.Reader) error {
	runs := map[string]bool{}
	for _, claim := range a.claims {
		runs[claim.RunID] = true
	}
	query := fmt.Sprintf(
		"SELECT run_id, day, event_type, meter, reason, samples FROM type_notes WHERE run_id IN (%s)",
		reader.Dialect().List(slices.Sorted(maps.Keys(runs))))
	return warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		samples, err := strconv.ParseInt(row[5].Text, 10, 64)
		if err != nil {
			return err
		}
		key := runDay{row[0].Text, row[1].Text}
		a.noted[key.run] = true
		a.notes[key] = append(a.notes[key], tables.TypeNote{
			EventType: row[2].Text, Meter: row[3].Text, Reason: row[4].Text, Samples: samples,
		})
		return nil
	})
}

// Counts reports whether the meter has any usage in the month.
func (a *Activity) Counts(m *config.Meter) bool { return len(a.counted[m.Slug]) > 0 }

// WhyEmpty returns nil if a meter without usage had no events to count.
func (a *Activity) WhyEmpty(m *config.Meter) error {
	const advice = "mend the meter and run backfill, or pass --accept empty"
	if reasons := a.commonestReasons(m); len(reasons) > 0 {
		return fmt.Errorf("the priced meter %s counts none of the month's events of type %q: %s; %s",
			m.Slug, m.EventType, strings.Join(reasons, ", and "), advice)
	}
	seen := a.types(m)
	for _, other := range a.UnmeteredTypes(m) {
		if !seen[m.EventType] && nearMiss(m.EventType, other) {
			return fmt.Errorf("the priced meter %s has the eventType %q, which no event has, but no meter takes %q; %s",
				m.Slug, m.EventType, other, advice)
		}
	}
	if a.unknown(m) {
		return errors.New(a.explainUnknown(m))
	}
	return nil
}

// UnmeteredTypes returns the types that no meter takes, among the events that a meter was given.
func (a *Activity) UnmeteredTypes(m *config.Meter) []string {
	types := a.types(m)
	for i := range a.config.Meters {
		delete(types, a.config.Meters[i].EventType)
	}
	return slices.Sorted(maps.Keys(types))
}

// daysOf returns the days of the month, each with the run that answers for the meter there.
func (a *Activity) daysOf(m *config.Meter) map[runDay]bool {
	days := map[runDay]bool{}
	for _, claim := range a.claims {
		if claim.Meter == m.Slug && !claim.Span().Intersect(m.Span()).Empty() {
			days[runDay{claim.RunID, claim.Day.String()}] = true
		}
	}
	return days
}

func (a *Activity) types(m *config.Meter) map[string]bool {
	types := map[string]bool{}
	for day := range a.daysOf(m) {
		for _, note := range a.notes[day] {
			types[note.EventType] = true
		}
	}
	return types
}

// commonestReasons leaves out the conditions that some events pass.
func (a *Activity) commonestReasons(m *config.Meter) []string {
	samples, most := map[string]int64{}, int64(0)
	for day := range a.daysOf(m) {
		for _, note := range a.notes[day] {
			if note.Meter == m.Slug {
				samples[note.Reason] += note.Samples
				most = max(most, samples[note.Reason])
			}
		}
	}
	maps.DeleteFunc(samples, func(_ string, count int64) bool { return count < most })
	return slices.Sorted(maps.Keys(samples))
}

// unknown reports whether a run without notes may have had events of the meter's type. Those would
// be among the unmatched, or counted by another meter of the type.
func (a *Activity) unknown(m *config.Meter) bool {
	days, unnoted := a.daysOf(m), map[string]bool{}
	for _, source := range a.catalog.DaySources {
		if !a.noted[source.RunID] && days[runDay{source.RunID, source.Day.String()}] {
			unnoted[source.RunID] = true
		}
	}
	for _, other := range a.config.Meters {
		countedThere := slices.ContainsFunc(a.counted[other.Slug], func(run string) bool { return unnoted[run] })
		if other.EventType == m.EventType && countedThere {
			return true
		}
	}
	return slices.ContainsFunc(a.catalog.Runs, func(run tables.Run) bool {
		return unnoted[run.RunID] && run.Unmatched > 0
	})
}

func (a *Activity) explainUnknown(m *config.Meter) string {
	suspects := []string{fmt.Sprintf("eventType %q", m.EventType)}
	for _, path := range m.Properties() {
		suspects = append(suspects, property.Path(path).String())
	}
	return fmt.Sprintf("the priced meter %s counts no event, "+
		"and the release that backfilled the month did not note why; "+
		"check its %s, and run backfill --period %s, or pass --accept empty",
		m.Slug, strings.Join(suspects, ", "), a.period)
}
