package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// earlierStreams is what a replay finds in its windows. It has no memory of the records behind
// those numbers, so it can only replace them, never add to them.
type earlierStreams struct {
	calendar calendar.Calendar
	claims   []tables.Claim
	numbers  []heldWindow
	live     map[string]bool // the runs that read Pub/Sub
	// lacking has the paths of each run's files that the replay was not given. Day zero stands for
	// all days, in runs that did not record which files each day needs.
	lacking map[tables.RunDay][]string
}

// heldWindow is the current fast numbers that one run wrote to a window.
type heldWindow struct {
	runID  string
	window calendar.Span
	events int64
}

func loadEarlierStreams(
	ctx context.Context, s run.Setup, before *tables.Catalog, given map[string]bool, windows calendar.Spans,
) (*earlierStreams, error) {
	e := &earlierStreams{
		calendar: s.Config.Calendar(),
		claims:   before.Claims,
		live:     map[string]bool{},
		lacking:  lackingFiles(before, given),
	}
	for _, progress := range before.Progress {
		e.live[progress.RunID] = true
	}
	isStream := func(run tables.Run) bool { return run.Kind == tables.Stream }
	if len(windows) == 0 || !slices.ContainsFunc(before.Runs, isStream) {
		return e, nil
	}
	err := s.ReadDaysOf(ctx, windows.Hull(), func(reader warehouse.Reader) (err error) {
		e.numbers, err = heldWindows(ctx, reader, s.Config, windows.Hull())
		return err
	})
	return e, err
}

func lackingFiles(before *tables.Catalog, isGiven map[string]bool) map[tables.RunDay][]string {
	hasDays := map[string]bool{}
	lacking := map[tables.RunDay][]string{}
	for _, source := range before.DaySources {
		hasDays[source.RunID] = true
		if !isGiven[source.Digest] {
			key := source.RunDay()
			lacking[key] = append(lacking[key], source.Source)
		}
	}
	for _, source := range before.Sources {
		if !hasDays[source.RunID] && !isGiven[source.Digest] {
			key := tables.RunDay{RunID: source.RunID}
			lacking[key] = append(lacking[key], source.Source)
		}
	}
	return lacking
}

func heldWindows(
	ctx context.Context, reader warehouse.Querier, c *config.Config, span calendar.Span,
) ([]heldWindow, error) {
	d := reader.Dialect()
	sql := fmt.Sprintf("SELECT run_id, %s, SUM(events) FROM usage_fast WHERE meter IN (%s) AND %s GROUP BY 1, 2",
		d.Steps("window_start", 0, 1), d.List(c.Slugs()), run.Within(c.Calendar(), span))
	var held []heldWindow
	err := warehouse.Each(ctx, reader, sql, func(row []warehouse.Cell) error {
		seconds, startErr := strconv.ParseInt(row[1].Text, 10, 64)
		events, eventsErr := strconv.ParseInt(row[2].Text, 10, 64)
		start := seconds * int64(time.Second)
		window := calendar.Span{From: start, To: start + int64(c.Window)}
		held = append(held, heldWindow{runID: row[0].Text, window: window, events: events})
		return errors.Join(startErr, eventsErr)
	})
	return held, err
}

// otherInput names what a run's numbers of a day came from, and the replay was not given.
func (e *earlierStreams) otherInput(runID string, day calendar.Day) []string {
	if e.live[runID] {
		return []string{"Pub/Sub"}
	}
	return slices.Concat(e.lacking[tables.RunDay{RunID: runID, Day: day}], e.lacking[tables.RunDay{RunID: runID}])
}

// held returns the windows that have fast numbers.
func (e *earlierStreams) held() calendar.Spans {
	var windows []calendar.Span
	for _, held := range e.numbers {
		windows = append(windows, held.window)
	}
	return calendar.Union(windows...)
}

// coveredByOthers returns the windows of the streams that had other input.
func (e *earlierStreams) coveredByOthers() calendar.Spans {
	var windows []calendar.Span
	for _, claim := range e.claims {
		if claim.Kind == tables.Stream && len(e.otherInput(claim.RunID, claim.Day)) > 0 {
			windows = append(windows, claim.Span())
		}
	}
	return calendar.Union(windows...)
}

// dropped describes the numbers from other input in the windows that the replay replaces.
// It is empty if there are none.
func (e *earlierStreams) dropped(replaced calendar.Spans) string {
	var events int64
	var windows []calendar.Span
	var inputs []string
	named := map[tables.RunDay]bool{}
	for _, held := range e.numbers {
		key := tables.RunDay{RunID: held.runID, Day: e.calendar.Day(held.window.From)}
		other := e.otherInput(key.RunID, key.Day)
		if len(other) == 0 || !replaced.Contains(held.window.From) {
			continue
		}
		events += held.events
		windows = append(windows, held.window)
		if !named[key] {
			named[key] = true
			inputs = append(inputs, other...)
		}
	}
	if len(windows) == 0 {
		return ""
	}
	all := calendar.Union(windows...)
	count := all.Length() / int64(e.calendar.Window)
	hull := all.Hull()
	return fmt.Sprintf("the fast numbers between %s and %s (windows: %d, events of all meters: %d) "+
		"that came from other input: %s",
		instant.Format(hull.From), instant.Format(hull.To), count, events, claims.Listed(inputs, 3))
}

// daySourcesOf returns the files that each day of a run needs.
func daySourcesOf(report *tally.Report, sources []tables.Source) []tables.DaySource {
	var rows []tables.DaySource
	for day, found := range report.Days {
		for file := range found.Files {
			source := sources[file]
			rows = append(rows, tables.DaySource{
				RunID: source.RunID, Day: day, Source: source.Source, Digest: source.Digest,
			})
		}
	}
	return rows
}
