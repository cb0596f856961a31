package billing

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/explain"
	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// checkReady refuses a month whose final numbers are not all there, or not up to date. The user
// cannot overrule that.
func checkReady(m month, now int64) error {
	days := m.config.Calendar()
	end := m.span().To
	if end > days.ClosedBefore(now) {
		closes := time.Unix(0, end).Add(days.Lateness).UTC()
		return fmt.Errorf("it has not ended; its last window closes at %s", closes.Format(time.RFC3339))
	}
	return errors.Join(checkCurrent(m, tables.RulesOf(m.config)), checkCorrections(m.catalog))
}

// checkCurrent refuses a month in which some meter mixes definitions, lacks numbers or has stale
// ones. For a meter that names no basis, any will do.
func checkCurrent(m month, meters []tables.Rules) error {
	var refusals []error
	var lacking, stale []calendar.Day
	for _, meter := range meters {
		_, mixed := definitionOf(m, meter.Slug)
		refusals = append(refusals, mixed)
		lacking = append(lacking, lackingDays(m, meter.Slug)...)
		stale = append(stale, staleDays(m, meter)...)
	}
	if len(lacking) > 0 {
		refusals = append(refusals, fmt.Errorf("%s is not wholly backfilled: %s; run backfill --period %[1]s",
			m.period, listDays(lacking)))
	}
	if len(stale) > 0 {
		refusals = append(refusals, fmt.Errorf("%s has stale days, with records or a changed meter "+
			"that their last run did not see: %s; run backfill", m.period, listDays(stale)))
	}
	faulty := slices.Compact(slices.Sorted(slices.Values(slices.Concat(lacking, stale))))
	pruned := slices.DeleteFunc(faulty, func(day calendar.Day) bool { return !m.files.IsPruned(day) })
	if len(pruned) > 0 {
		refusals = append(refusals, fmt.Errorf("some files behind %s no longer exist where they were read; "+
			"restore them, or undo the change of the config until the month is closed", listDays(pruned)))
	}
	return errors.Join(refusals...)
}

// lackingDays returns the days on which some of a meter's windows have no final numbers. A pruned
// day can never get those of a new meter, so it goes without them if they would not be billed.
func lackingDays(m month, meter string) []calendar.Day {
	return slices.DeleteFunc(m.days(), func(day calendar.Day) bool {
		span := m.config.Calendar().Span(day)
		return claims.Cover(m.claimSet.On(meter, day), span) || !mayBill(m, meter, span) && m.files.IsPruned(day)
	})
}

// mayBill reports whether a meter could add to the month's lines within a span.
func mayBill(m month, slug string, span calendar.Span) bool {
	if m.isClosed(m.period) { // only its priced meters are checked
		return true
	}
	takesEvents := slices.ContainsFunc(m.config.Meters, func(meter config.Meter) bool {
		return meter.Slug == slug && !meter.Span().Intersect(span).Empty()
	})
	return takesEvents && isPriced(m.config.Prices, slug, m.period)
}

func staleDays(m month, meter tables.Rules) []calendar.Day {
	isStale := func(claim tables.Claim) bool {
		return claim.Awaits != "" || meter.Basis != "" && m.configs.Outdates(m.config, meter, &claim)
	}
	return slices.DeleteFunc(m.days(), func(day calendar.Day) bool {
		return !slices.ContainsFunc(m.claimSet.On(meter.Slug, day), isStale)
	})
}

func listDays(days []calendar.Day) string { return claims.Listed(run.Spell(days), 3) }

// definitionOf returns the one definition under which a meter's month was computed.
func definitionOf(m month, meter string) (string, error) {
	var definition string
	var firstDay calendar.Day
	for _, day := range m.days() {
		for _, claim := range m.claimSet.On(meter, day) {
			if definition == "" {
				definition, firstDay = claim.Definition, day
			}
			if claim.Definition != definition {
				return "", fmt.Errorf("%s mixes definitions of the meter %s: %s has one and %s another; "+
					"run backfill --period %[1]s", m.period, meter, firstDay, day)
			}
		}
	}
	return definition, nil
}

// checkCorrections refuses while a folder of input holds a correction that no backfill has read.
func checkCorrections(catalog *tables.Catalog) error {
	read := map[string]bool{}
	folders := map[string]bool{}
	for _, source := range claims.PublishedSources(catalog) {
		read[source.Path] = true
		folders[blob.Dir(source.Path)] = true
	}
	for _, progress := range catalog.Progress {
		if progress.Folder != "" {
			folders[progress.Folder] = true
		}
	}
	for folder := range folders {
		found, _ := blob.At(folder).List(blob.Join(folder, explain.CorrectionsFolder)) // it may have been moved
		for _, file := range found {
			if explain.IsCorrection(file.Path) && !read[file.Path] {
				return fmt.Errorf("no backfill has read the correction %s; run backfill", file.Path)
			}
		}
	}
	return nil
}
