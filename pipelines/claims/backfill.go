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
	// Needs holds the files on which each day depends: a path for each digest.
	Needs map[calendar.Day]map[string]string
}

// Plan is what a backfill publishes.
type Plan struct {
	Days    map[calendar.Day]calendar.Span
	Current []calendar.Day // that the files touch, but that need no new numbers
	Stale   []calendar.Day // that still do after this run
	Ledger  tables.Ledger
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
		if !span.Empty() && (!b.Range.Empty() || p.due(day, span)) {
			if err := p.claim(day, span); err != nil {
				return nil, err
			}
		}
		if p.markStale(day) {
			p.Stale = append(p.Stale, day)
		} else if p.Days[day].Empty() && !span.Empty() && len(b.Needs[day]) > 0 {
			p.Current = append(p.Current, day)
		}
	}
	p.Ledger.Claims = p.book.Revised()
	return &p.Plan, nil
}

func (p *planner) candidates() []calendar.Day {
	days := slices.AppendSeq(p.calendar.Days(p.Range.Intersect(calendar.Span{To: p.Closed})), maps.Keys(p.Needs))
	for key := range p.book.current {
		days = append(days, key.day)
	}
	slices.Sort(days)
	return slices.Compact(days)
}

// due reports whether a day is new or stale, and these files are the ones to compute it from.
func (p *planner) due(day calendar.Day, span calendar.Span) bool {
	touched := len(p.Needs[day]) > 0
	for meter, basis := range p.bases {
		var covered []calendar.Span
		for _, claim := range p.book.current[meterDay{meter, day}] {
			saw := p.saw[runDay{claim.RunID, day}]
			missing := p.missing(saw)
			// A day that these files do not touch may just be one whose files were pruned.
			ours := touched || len(saw) == 0 || len(missing) < len(saw)
			if claim.Basis != basis && ours || len(p.unseen(&claim)) > 0 || p.Replace && touched && (len(missing) > 0 || claim.Stale) {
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
	for digest := range p.Needs[claim.Day] {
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

func (p *planner) claim(day calendar.Day, span calendar.Span) error {
	for meter, basis := range p.bases {
		var awaits []string
		for _, old := range p.book.current[meterDay{meter, day}] {
			if p.Replace || old.Span().Intersect(span).Empty() {
				continue
			}
			if missing := p.missing(p.saw[runDay{old.RunID, day}]); len(missing) > 0 {
				return replaceError(day, missing)
			}
			awaits = append(awaits, slices.DeleteFunc(awaited(&old), func(digest string) bool { return p.Given[digest] })...)
		}
		claim := p.book.Claim(meter, day, span, basis)
		claim.Stale, claim.Awaits = len(awaits) > 0, joined(awaits)
	}
	p.Days[day] = span
	for digest, path := range p.Needs[day] {
		p.Ledger.DaySources = append(p.Ledger.DaySources, tables.DaySource{RunID: p.Run.RunID, Day: day, Source: path, Digest: digest})
	}
	return nil
}

func replaceError(day calendar.Day, missing []string) error {
	const shown = 3
	slices.Sort(missing)
	names := strings.Join(missing[:min(len(missing), shown)], ", ")
	if len(missing) > shown {
		names += fmt.Sprintf(" and %d more", len(missing)-shown)
	}
	return fmt.Errorf("the final numbers of %s were computed from files that this run was not given, or that have changed since: %s. "+
		"Nothing was published. Add them with --input, or pass --replace to compute the day without them", day, names)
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
