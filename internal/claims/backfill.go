package claims

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Backfill is what a backfill was asked for, and what it found.
type Backfill struct {
	Run    tables.Run
	Config *config.Config
	Before *tables.Catalog

	// Range is the windows that were asked for. If it is empty, the days that are new or stale are.
	Range calendar.Span
	// Closed is the end of the last window that has closed.
	Closed int64
	Consent
	// MayDrop is Replace as the user gave it. A draft has that consent anyway.
	MayDrop bool
	// Only, unless it is empty, is all that the run may look at.
	Only calendar.Span

	Given    map[string]bool // the digests of the run's files, and of the earlier contents that they hold
	Paths    map[string]bool // of those files
	Versions Versions
	// Gone is the digests of the files that were not given, and no longer exist.
	Gone map[string]bool
	// SetAside is how many records the run has set aside, for the digest of each file that it has read.
	SetAside map[string]int64
	// Covered is the arrival times for which an archive is complete, whether or not it has events.
	Covered calendar.Spans
	// Whole is the days for which all files were read, or nil if that is every day.
	Whole map[calendar.Day]bool

	// Replaced has, by day, the digests of the files whose rows a given delivery restates.
	Replaced map[calendar.Day]map[string]bool

	needs map[calendar.Day]map[string]string // a path for each digest
}

// Need notes that a day depends on a file.
func (b *Backfill) Need(day calendar.Day, digest, path string) {
	if b.needs == nil {
		b.needs = map[calendar.Day]map[string]string{}
	}
	if b.needs[day] == nil {
		b.needs[day] = map[string]string{}
	}
	b.needs[day][digest] = path
}

// Needs returns the files on which a day depends: a path for each digest.
func (b *Backfill) Needs(day calendar.Day) map[string]string { return b.needs[day] }

// LastDayOf returns the last day that depends on a file.
func (b *Backfill) LastDayOf(digest string) (last calendar.Day) {
	for day, digests := range b.needs {
		if digests[digest] != "" {
			last = max(last, day)
		}
	}
	return last
}

// DaysWithFilesOutside returns the days that depend on a file with none of some digests.
func (b *Backfill) DaysWithFilesOutside(known map[string]bool) map[calendar.Day]bool {
	days := map[calendar.Day]bool{}
	for day, digests := range b.needs {
		for digest := range digests {
			days[day] = days[day] || !known[digest]
		}
	}
	return days
}

// Forget takes back that the run has a content, and the earlier ones that it holds.
func (b *Backfill) Forget(digest string) {
	for _, digests := range b.needs {
		delete(digests, digest)
	}
	for _, earlier := range b.Versions.Before(digest) {
		delete(b.Given, earlier.Digest)
	}
	delete(b.Given, digest)
}

// Plan is what a backfill publishes.
type Plan struct {
	Days    map[calendar.Day]calendar.Span
	Current []calendar.Day // that the files touch, but that need no new numbers
	Stale   []calendar.Day // that still do after this run
	// Kept is the final windows of the pruned days, which the run leaves as they are.
	Kept    map[calendar.Day]calendar.Spans
	Dropped []Dropped
	// Rewritten is the days that keep numbers from a path whose content has changed since.
	Rewritten []calendar.Day
	// Frozen is the stale claims in closed periods that were made on another basis. They are left
	// to a run with the config that made them.
	Frozen  []tables.Claim
	Catalog tables.Catalog
}

type runFile struct{ runID, digest string }

type planner struct {
	*Backfill
	Plan
	*history
	calendar calendar.Calendar
	meters   []tables.Rules
	extras   map[string]map[string]string // by run, and then by meter
	rejected map[string]bool              // the runs that had rejects
	setAside map[runFile]int64
}

// Plan fails if the run would, without consent, replace numbers computed from files that it was not
// given, or change a closed period.
func (b *Backfill) Plan() (*Plan, error) {
	p := &planner{
		Backfill: b, Plan: Plan{Days: map[calendar.Day]calendar.Span{}}, history: newHistory(b.Run, b.Before, b.Consent, b.Given),
		calendar: b.Config.Calendar(), meters: tables.RulesOf(b.Config), extras: map[string]map[string]string{}, rejected: map[string]bool{},
	}
	p.replaced = b.Replaced
	for _, run := range b.Before.Runs {
		p.rejected[run.RunID] = p.rejected[run.RunID] || run.Rejected > 0
	}
	p.setAside = map[runFile]int64{}
	for _, source := range b.Before.Sources {
		if source.SetAside != nil {
			p.setAside[runFile{source.RunID, source.Digest}] = *source.SetAside
		}
	}
	p.gone = func(digest string) bool { return b.Gone[digest] }
	p.Kept = p.keptDays()
	p.pruned = slices.Collect(maps.Keys(p.Kept))
	for _, day := range p.candidates() {
		span := p.calendar.Span(day).Intersect(calendar.Span{To: b.Closed})
		meters := p.meters
		if !b.Range.Empty() {
			span = span.Intersect(b.Range)
		} else {
			meters = slices.DeleteFunc(slices.Clone(meters), func(m tables.Rules) bool { return p.frozen(m.Slug, day, m.Basis, p.Run.RunID) })
		}
		if !span.Empty() && !p.keeps(day, span) && (b.Whole == nil || b.Whole[day]) && (!b.Range.Empty() || p.due(meters, day, span)) {
			if p.hidesFastNumbers(day, span) && p.history.Replace {
				p.drop(day, "the stream's numbers")
			} else if p.hidesFastNumbers(day, span) {
				return nil, fmt.Errorf("a stream has counted %s, but the archive has no file for it; restore them, "+
					"or pass --day %[1]s --replace to make the day final with no events", day)
			}
			p.claim(meters, day, span)
		} else if p.rewritten(day) {
			p.Rewritten = append(p.Rewritten, day)
		}
		if p.markStale(day) {
			p.Stale = append(p.Stale, day)
		} else if p.Days[day].Empty() && !span.Empty() && len(b.needs[day]) > 0 && p.Kept[day] == nil {
			p.Current = append(p.Current, day)
		}
	}
	p.Catalog.Claims, p.Dropped = p.book.Revised(), p.droppedByDay()
	return &p.Plan, p.refusal()
}

func (p *planner) candidates() []calendar.Day {
	days := slices.AppendSeq(p.calendar.Days(p.Range.Intersect(calendar.Span{To: p.Closed})), maps.Keys(p.needs))
	for _, span := range p.Covered {
		days = append(days, p.calendar.Days(span)...)
	}
	for key := range p.book.current {
		days = append(days, key.day)
	}
	slices.Sort(days)
	return slices.DeleteFunc(slices.Compact(days), func(day calendar.Day) bool {
		return !p.Only.Empty() && p.Only.Intersect(p.calendar.Span(day)).Empty()
	})
}

func (p *planner) hidesFastNumbers(day calendar.Day, span calendar.Span) bool {
	return len(p.Covered) > 0 && len(p.needs[day]) == 0 && len(p.Covered.Intersect(calendar.Spans{span})) == 0 &&
		slices.ContainsFunc(p.Before.Claims, func(claim tables.Claim) bool {
			return claim.Kind == tables.Stream && !claim.Span().Intersect(span).Empty()
		})
}

// due reports whether a day is new or stale, and these files are the ones to compute it from.
func (p *planner) due(meters []tables.Rules, day calendar.Day, span calendar.Span) bool {
	touched := len(p.needs[day]) > 0 || len(p.Covered.Intersect(calendar.Spans{span})) > 0
	for _, m := range meters {
		var covered []calendar.Span
		for _, claim := range p.book.On(m.Slug, day) {
			// A day that these files do not touch may just be one whose files were pruned.
			had := len(p.filesOf(&claim))
			missing := len(p.missing(&claim))
			ours := len(p.needs[day]) > 0 || had == 0 || missing < had
			answered := slices.ContainsFunc(awaited(&claim), func(digest string) bool { return p.Given[digest] })
			if claim.Basis != m.Basis && ours || len(p.unseen(&claim)) > 0 || answered && ours || missing == 0 && p.lacksExtras(&claim) {
				return true
			}
			covered = append(covered, claim.Span())
		}
		if touched && len(calendar.Spans{span}.Without(calendar.Union(covered...))) > 0 {
			return true
		}
	}
	return false
}

// lacksExtras reports whether a claim's run kept another top list or detail than its meter now has.
// That is worth computing the day again, but does not make its numbers stale.
func (p *planner) lacksExtras(claim *tables.Claim) bool {
	extrasOf := func(runID string) map[string]string {
		if p.extras[runID] == nil {
			stored, _ := p.configs.Of(runID) // one that is not known is taken for the same
			c := cmp.Or(stored, p.Config)
			p.extras[runID] = map[string]string{}
			for i := range c.Meters {
				p.extras[runID][c.Meters[i].Slug] = c.Meters[i].Extras()
			}
		}
		return p.extras[runID]
	}
	return extrasOf(claim.RunID)[claim.Meter] != extrasOf(p.Run.RunID)[claim.Meter]
}

// unseen returns the digests of the files that touch a claim's day, but that its run did not see, or not wholly.
func (p *planner) unseen(claim *tables.Claim) []string {
	var digests []string
	again := len(p.needs[claim.Day]) > 0 && p.mayReadMore(claim)
	for digest := range p.needs[claim.Day] {
		_, seen := p.filesOf(claim)[digest]
		setAside, read := p.SetAside[digest]
		if !seen || again || read && setAside != p.setAside[runFile{claim.RunID, digest}] {
			digests = append(digests, digest)
		}
	}
	return digests
}

// mayReadMore reports whether a closed day's run had rejects that today's input has not been tried on.
// Those leave the list of rejects once it reads them, so they must count.
func (p *planner) mayReadMore(claim *tables.Claim) bool {
	if !p.closed[claim.Day.Period()] || !p.Only.Empty() || !p.rejected[claim.RunID] || len(p.missing(claim)) > 0 {
		return false
	}
	stored, err := p.configs.Of(claim.RunID)
	return err == nil && !stored.HasInput(p.Config.Input)
}

func (p *planner) claim(meters []tables.Rules, day calendar.Day, span calendar.Span) {
	for _, m := range meters {
		p.take(p.Run.Claim(m, day, span))
	}
	p.Days[day] = span
	for digest, path := range p.needs[day] {
		p.Catalog.DaySources = append(p.Catalog.DaySources, tables.DaySource{RunID: p.Run.RunID, Day: day, Source: path, Digest: digest})
	}
}

// rewritten reports whether a day has numbers from a path that now has other content. The file may
// have been edited, or the path used again for another day's export: only the user knows which.
func (p *planner) rewritten(day calendar.Day) bool {
	for _, m := range p.meters {
		for _, claim := range p.book.On(m.Slug, day) {
			if slices.ContainsFunc(p.missing(&claim), func(path string) bool { return p.Paths[path] }) {
				return true
			}
		}
	}
	return false
}

// markStale marks the claims of earlier runs that this one shows to be out of date, and reports
// whether any of the day's are. In a closed period only new records make them so.
func (p *planner) markStale(day calendar.Day) (stale bool) {
	meters := slices.Clone(p.meters)
	for _, slug := range p.billed[day.Period()] { // a meter that has since been retired still needs its adjustments
		if p.Only.Empty() && !slices.Contains(p.Config.Slugs(), slug) {
			meters = append(meters, tables.Rules{Slug: slug})
		}
	}
	for _, m := range meters {
		claims := p.book.On(m.Slug, day)
		frozen := m.Basis == "" || p.frozen(m.Slug, day, m.Basis, p.Run.RunID)
		for i := range claims {
			claim := &claims[i]
			if claim.RunID != p.Run.RunID {
				awaits := joined(p.stillAwaited(claim))
				if outdated := awaits != "" || claim.Basis != m.Basis && !frozen; outdated != claim.Stale || awaits != claim.Awaits {
					claim.Stale = outdated
					claim.Awaits = awaits
					p.book.revised[meterDay{m.Slug, day}] = true
				}
			}
			if frozen && p.Range.Empty() && p.Kept[day] == nil && slices.ContainsFunc(awaited(claim), func(digest string) bool { return p.Given[digest] }) {
				p.Frozen = append(p.Frozen, *claim)
			} else if claim.Stale {
				stale = true
			}
		}
	}
	return stale
}
