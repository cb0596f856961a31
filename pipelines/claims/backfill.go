package claims

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Backfill is what a backfill was asked for, and what it found.
type Backfill struct {
	Run    tables.Run
	Config *config.Config
	Before *tables.Ledger

	// Range is the windows that were asked for. If it is empty, the days that are new or stale are.
	Range calendar.Span
	// Closed is the end of the last window that has closed.
	Closed  int64
	Replace bool

	Given map[string]bool // the digests of the run's files
	Paths map[string]bool // of those files
	// Covered is the arrival times for which an archive is complete, whether or not it has events.
	Covered calendar.Spans
	// Whole is the days for which all files were read, or nil if that is every day.
	Whole map[calendar.Day]bool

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

// Plan is what a backfill publishes.
type Plan struct {
	Days    map[calendar.Day]calendar.Span
	Current []calendar.Day // that the files touch, but that need no new numbers
	Stale   []calendar.Day // that still do after this run
	// Rewritten is the days that keep numbers from a path whose content has changed since.
	Rewritten []calendar.Day
	Ledger    tables.Ledger
}

type runDay struct {
	runID string
	day   calendar.Day
}

type planner struct {
	*Backfill
	Plan
	book     *Book
	calendar calendar.Calendar
	bases    map[string]string
	saw      map[runDay]map[string]string // what earlier runs needed
	guarded  []string                     // the days that would lose files
	lacking  []string                     // and those files
}

// Plan fails if the run would replace numbers computed from files that it was not given.
func (b *Backfill) Plan() (*Plan, error) {
	p := &planner{
		Backfill: b, Plan: Plan{Days: map[calendar.Day]calendar.Span{}}, book: Open(b.Run, b.Before.Claims), calendar: b.Config.Calendar(),
		bases: map[string]string{}, saw: map[runDay]map[string]string{},
	}
	for i := range b.Config.Meters {
		p.bases[b.Config.Meters[i].Slug] = b.Config.Basis(&b.Config.Meters[i])
	}
	for _, source := range b.Before.DaySources {
		key := runDay{source.RunID, source.Day}
		if p.saw[key] == nil {
			p.saw[key] = map[string]string{}
		}
		p.saw[key][source.Digest] = source.Source
	}
	for _, day := range p.candidates() {
		span := p.calendar.Span(day).Intersect(calendar.Span{To: b.Closed})
		if !b.Range.Empty() {
			span = span.Intersect(b.Range)
		}
		if !span.Empty() && (b.Whole == nil || b.Whole[day]) && (!b.Range.Empty() || p.due(day, span)) {
			p.claim(day, span)
		} else if p.rewritten(day) {
			p.Rewritten = append(p.Rewritten, day)
		}
		if p.markStale(day) {
			p.Stale = append(p.Stale, day)
		} else if p.Days[day].Empty() && !span.Empty() && len(b.needs[day]) > 0 {
			p.Current = append(p.Current, day)
		}
	}
	if len(p.guarded) > 0 {
		return nil, fmt.Errorf("the final numbers of %s were computed from files that this run was not given, or that have changed since: %s. "+
			"Nothing was published. Add them with --input, or pass --replace to compute without them", listed(p.guarded, 10), listed(p.lacking, 3))
	}
	p.Ledger.Claims = p.book.Revised()
	return &p.Plan, nil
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
	return slices.Compact(days)
}

// due reports whether a day is new or stale, and these files are the ones to compute it from.
func (p *planner) due(day calendar.Day, span calendar.Span) bool {
	touched := len(p.needs[day]) > 0 || len(p.Covered.Intersect(calendar.Spans{span})) > 0
	for meter, basis := range p.bases {
		var covered []calendar.Span
		for _, claim := range p.book.current[meterDay{meter, day}] {
			saw := p.saw[runDay{claim.RunID, day}]
			missing := p.missing(saw)
			// A day that these files do not touch may just be one whose files were pruned.
			ours := touched || len(saw) == 0 || len(missing) < len(saw)
			answered := slices.ContainsFunc(awaited(&claim), func(digest string) bool { return p.Given[digest] })
			if claim.Basis != basis && ours || len(p.unseen(&claim)) > 0 || answered && ours {
				return true
			}
			covered = append(covered, claim.Span())
		}
		if touched && calendar.Union(covered...).Intersect(calendar.Spans{span}).Length() < span.To-span.From {
			return true
		}
	}
	return false
}

// missing returns the paths of those files that the run was not given.
func (p *planner) missing(files map[string]string) []string {
	var paths []string
	for digest, path := range files {
		if !p.Given[digest] {
			paths = append(paths, path)
		}
	}
	return paths
}

// unseen returns the digests of the files that touch a claim's day, but that its run did not see.
func (p *planner) unseen(claim *tables.Claim) []string {
	var digests []string
	for digest := range p.needs[claim.Day] {
		if _, seen := p.saw[runDay{claim.RunID, claim.Day}][digest]; !seen {
			digests = append(digests, digest)
		}
	}
	return digests
}

func awaited(claim *tables.Claim) []string {
	return strings.FieldsFunc(claim.Awaits, func(r rune) bool { return r == ',' })
}

func joined(digests []string) string {
	slices.Sort(digests)
	return strings.Join(slices.Compact(digests), ",")
}

func (p *planner) claim(day calendar.Day, span calendar.Span) {
	for meter, basis := range p.bases {
		var awaits []string
		for _, old := range p.book.current[meterDay{meter, day}] {
			if p.Replace || old.Span().Intersect(span).Empty() {
				continue
			}
			if missing := p.missing(p.saw[runDay{old.RunID, day}]); len(missing) > 0 {
				p.guarded, p.lacking = append(p.guarded, day.String()), append(p.lacking, missing...)
			}
			awaits = append(awaits, slices.DeleteFunc(awaited(&old), func(digest string) bool { return p.Given[digest] })...)
		}
		claim := p.book.Claim(meter, day, span, basis)
		claim.Stale, claim.Awaits = len(awaits) > 0, joined(awaits)
	}
	p.Days[day] = span
	for digest, path := range p.needs[day] {
		p.Ledger.DaySources = append(p.Ledger.DaySources, tables.DaySource{RunID: p.Run.RunID, Day: day, Source: path, Digest: digest})
	}
}

func listed(names []string, most int) string {
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// rewritten reports whether a day has numbers from a path that now has other content. The file may
// have been edited, or the path used again for another day's export: only the user knows which.
func (p *planner) rewritten(day calendar.Day) bool {
	for meter := range p.bases {
		for _, claim := range p.book.current[meterDay{meter, day}] {
			if slices.ContainsFunc(p.missing(p.saw[runDay{claim.RunID, day}]), func(path string) bool { return p.Paths[path] }) {
				return true
			}
		}
	}
	return false
}

// markStale marks the claims of earlier runs that this one shows to be out of date, and reports
// whether any of the day's are.
func (p *planner) markStale(day calendar.Day) (stale bool) {
	for meter, basis := range p.bases {
		key := meterDay{meter, day}
		for i := range p.book.current[key] {
			claim := &p.book.current[key][i]
			if claim.RunID != p.Run.RunID {
				awaits := joined(append(awaited(claim), p.unseen(claim)...))
				if outdated := awaits != "" || claim.Basis != basis; outdated != claim.Stale || awaits != claim.Awaits {
					claim.Stale, claim.Awaits, p.book.revised[key] = outdated, awaits, true
				}
			}
			stale = stale || claim.Stale
		}
	}
	return stale
}
