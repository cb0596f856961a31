package billing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/explain"
	"tallyline/internal/reconcile"
	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
)

// checkWhole refuses a period whose final numbers are not all there, or not up to date.
func (c *closer) checkWhole() error {
	days := c.Config.Calendar()
	span := run.SpanOf(days, c.Period)
	if span.To > days.ClosedBefore(c.Job.Now) {
		return fmt.Errorf("it has not ended; its last window closes at %s", time.Unix(0, span.To).Add(days.Lateness).UTC().Format(time.RFC3339))
	}
	return errors.Join(c.checkCurrent(c.Period, tables.RulesOf(c.Config)), c.checkCorrections())
}

// checkCurrent takes any basis for a meter that names none.
func (c *closer) checkCurrent(period string, meters []tables.Rules) (err error) {
	var lacking, stale []string
	days := c.Config.Calendar()
	for _, meter := range meters {
		for _, day := range days.Days(run.SpanOf(days, period)) {
			left := calendar.Spans{days.Span(day)}
			for _, claim := range c.book.On(meter.Slug, day) {
				left = left.Without(calendar.Spans{claim.Span()})
				if claim.Awaits != "" || meter.Basis != "" && claim.Basis != meter.Basis {
					stale = append(stale, day.String())
				}
			}
			if len(left) > 0 {
				lacking = append(lacking, day.String())
			}
		}
		_, mixed := c.definitionOf(meter.Slug, period)
		err = errors.Join(err, mixed)
	}
	if len(lacking) > 0 {
		err = errors.Join(err, fmt.Errorf("%s is not wholly backfilled: %s; run backfill --period %[1]s", period, claims.Listed(lacking, 3)))
	}
	if len(stale) > 0 {
		err = errors.Join(err, fmt.Errorf("%s has stale days, with records or a changed meter that their last run did not see: %s; run backfill", period, claims.Listed(stale, 3)))
	}
	return err
}

// checkCorrections refuses while a folder that runs have read has corrections that none has.
func (c *closer) checkCorrections() error {
	runs := c.Before.LatestRuns()
	read := map[string]bool{}
	folders := map[string]bool{}
	for _, source := range c.Before.Sources {
		if run := runs[source.RunID]; run.Kind == tables.Backfill && run.State == tables.Published {
			read[source.Path], folders[blob.Dir(source.Path)] = true, true
		}
	}
	for _, progress := range c.Before.Progress {
		folders[progress.Folder] = progress.Folder != ""
	}
	for folder, known := range folders {
		found, _ := blob.At(folder).List(blob.Join(folder, explain.CorrectionsFolder)) // it may have been moved
		for _, file := range found {
			if known && explain.IsCorrection(file.Path) && !read[file.Path] {
				return fmt.Errorf("no backfill has read the correction %s; run backfill", file.Path)
			}
		}
	}
	return nil
}

// definitionOf returns the one definition under which a meter's period was computed.
func (c *closer) definitionOf(meter, period string) (string, error) {
	var first tables.Claim
	days := c.Config.Calendar()
	for _, day := range days.Days(run.SpanOf(days, period)) {
		for _, claim := range c.book.On(meter, day) {
			if first.Definition == "" {
				first = claim
			} else if claim.Definition != first.Definition {
				return "", fmt.Errorf("%s mixes definitions of the meter %s: %s has one and %s another; run backfill --period %[1]s", period, meter, first.Day, day)
			}
		}
	}
	return first.Definition, nil
}

// reconcileFirst keeps a loss from being billed just because nobody has looked for it since the last backfill.
func (c *closer) reconcileFirst(ctx context.Context) error {
	days := c.Config.Calendar()
	span := run.SpanOf(days, c.Period)
	left, err := warehouse.One(ctx, c.reader, fmt.Sprintf("SELECT COUNT(*) FROM (%s) AS u WHERE day BETWEEN '%s' AND '%s'",
		claims.Unreconciled(c.reader.Dialect(), c.Config), days.Day(span.From), days.Day(span.To-1)))
	if err != nil || left[0] == "0" {
		return err
	}
	notice.Printf("Reconciling %s, whose current final numbers have not all been compared with the stream's.", c.Period)
	found, err := reconcile.Run(ctx, c.Run.Setup, span)
	if err != nil {
		return err
	}
	for _, unproven := range found.Unproven {
		notice.Printf("The effect of a changed meter could not be proven: %s.", unproven.Reason)
	}
	later, err := c.Warehouse.Read(ctx) // a reader may see only what was published when it opened
	if err == nil {
		err, c.reader = c.reader.Close(), later
	}
	return err
}

// rejectsQuery counts a month's rejects, given its first and last day, its start and its end. A reject
// belongs to its window, else to its arrival, else to the months that the rest of its file is in. A
// file with nothing but such rejects belongs to the months that were published with it.
const rejectsQuery = `SELECT COUNT(*), MIN(CONCAT(source, ', ', position, ': ', reason)) FROM rejects
LEFT JOIN (
  SELECT digest FROM day_sources WHERE day BETWEEN '%[1]s' AND '%[2]s'
  UNION DISTINCT
  SELECT s.digest FROM sources AS s JOIN runs AS n ON n.run_id = s.run_id
  WHERE n.kind = 'backfill' AND n.range_to > '%[3]s' AND n.range_from < '%[4]s'
    AND s.digest NOT IN (SELECT digest FROM day_sources)
) AS feeding USING (digest)
WHERE COALESCE(
  COALESCE(window_start, arrived_at) >= '%[3]s' AND COALESCE(window_start, arrived_at) < '%[4]s',
  feeding.digest IS NOT NULL
)`

// checkAccepted refuses rejects and unexplained divergence, unless the user has accepted them.
func (c *closer) checkAccepted(ctx context.Context) (err error) {
	days := c.Config.Calendar()
	span := run.SpanOf(days, c.Period)
	refuse := func(what, view, query string) {
		found, queryErr := warehouse.One(ctx, c.reader, query)
		if err = errors.Join(err, queryErr); queryErr == nil && found[0] != "0" {
			err = errors.Join(err, fmt.Errorf("it has %s (%s), such as %s; see the view %s, or pass --accept %[4]s", what, found[0], found[1], view))
		}
	}
	if !c.AcceptRejects {
		refuse("rejects", "rejects", fmt.Sprintf(rejectsQuery,
			days.Day(span.From), days.Day(span.To-1), instant.Format(span.From), instant.Format(span.To)))
	}
	if !c.AcceptDivergence {
		refuse("unexplained divergence", "divergence", fmt.Sprintf(
			"SELECT COUNT(*), MIN(CONCAT(meter, ' of ', tenant_id)) FROM divergence WHERE cause = 'unexplained' AND meter IN (%s) AND %s",
			c.reader.Dialect().List(c.Config.Slugs()), run.Within(days, span)))
	}
	return err
}
