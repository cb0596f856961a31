package claims

import (
	"fmt"
	"maps"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Plan is what a backfill publishes.
type Plan struct {
	// Days is the windows that get new numbers.
	Days map[calendar.Day]calendar.Span
	// Current is the days that the files touch, but that need no new numbers.
	Current []calendar.Day
	// Stale is the days that still need new numbers after this run.
	Stale []calendar.Day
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

// DaySet returns the days that get new numbers.
func (p *Plan) DaySet() map[calendar.Day]bool {
	days := map[calendar.Day]bool{}
	for day := range p.Days {
		days[day] = true
	}
	return days
}

// planner decides, day by day, what a backfill claims and what it marks stale.
type planner struct {
	*change
	backfill *Backfill
	plan     Plan

	calendar calendar.Calendar
	meters   []tables.Rules
	billed   map[string][]string          // the meters with a price in each closed period
	rejected map[string]bool              // the runs that had rejects
	setAside map[runFile]int64            // how many records of a file a run set aside
	extras   map[string]map[string]string // see extrasOf
}

type runFile struct{ runID, digest string }

// Plan fails if the run would, without consent, replace numbers computed from files that it was not
// given, or change a closed period. It returns the plan even then.
func (b *Backfill) Plan() (*Plan, error) {
	p := newPlanner(b)
	p.plan.Kept = p.keptDays()
	p.guard.pruned = slices.Collect(maps.Keys(p.plan.Kept))
	for _, day := range p.candidates() {
		if err := p.planDay(day); err != nil {
			return nil, err
		}
	}
	p.plan.Catalog.Claims = p.claimSet.Revised()
	p.plan.Dropped = p.guard.droppedByDay()
	return &p.plan, p.refusal()
}

func newPlanner(b *Backfill) *planner {
	p := &planner{
		change:   newChange(b.Run, b.Before, b.Consent, b.Given),
		backfill: b,
		plan:     Plan{Days: map[calendar.Day]calendar.Span{}},
		calendar: b.Config.Calendar(),
		meters:   tables.RulesOf(b.Config),
		billed:   billedMeters(b.Before.Closings),
		rejected: map[string]bool{},
		setAside: map[runFile]int64{},
		extras:   map[string]map[string]string{},
	}
	p.replaced = b.Replaced
	p.guard.isGone = func(digest string) bool { return b.Gone[digest] }
	for _, run := range b.Before.Runs {
		if run.Rejected > 0 {
			p.rejected[run.RunID] = true
		}
	}
	for _, source := range b.Before.Sources {
		if source.SetAside != nil {
			p.setAside[runFile{source.RunID, source.Digest}] = *source.SetAside
		}
	}
	return p
}

func billedMeters(closings []tables.Closing) map[string][]string {
	billed := map[string][]string{}
	for _, closing := range closings {
		prices, _ := closing.PriceList() // the next close reports a fault
		for _, price := range prices {
			if !slices.Contains(billed[closing.Period], price.Meter) {
				billed[closing.Period] = append(billed[closing.Period], price.Meter)
			}
		}
	}
	return billed
}

// candidates returns, in order, the days that were asked for, that the files touch or cover, and
// that have claims.
func (p *planner) candidates() []calendar.Day {
	b := p.backfill
	days := slices.AppendSeq(b.AskedDays(), maps.Keys(b.Needs))
	for _, span := range b.Covered {
		days = append(days, p.calendar.Days(span)...)
	}
	for key := range p.claimSet.current {
		days = append(days, key.day)
	}
	return slices.DeleteFunc(SortedOnce(days), func(day calendar.Day) bool {
		return !b.Only.Empty() && !overlaps(b.Only, p.calendar.Span(day))
	})
}

func (p *planner) planDay(day calendar.Day) error {
	span, meters := p.claimable(day)
	computes := p.computes(meters, day, span)
	if computes {
		if err := p.claim(meters, day, span); err != nil {
			return err
		}
	} else if p.isRewritten(day) {
		p.plan.Rewritten = append(p.plan.Rewritten, day)
	}

	stale := p.markStale(day)
	touched := !span.Empty() && len(p.backfill.Needs[day]) > 0
	if stale {
		p.plan.Stale = append(p.plan.Stale, day)
	} else if touched && !computes && p.plan.Kept[day] == nil {
		p.plan.Current = append(p.plan.Current, day)
	}
	return nil
}

// claimable returns the windows of a day that the run may claim, and for which meters. Without a
// range it leaves alone those that a closed period has frozen.
func (p *planner) claimable(day calendar.Day) (calendar.Span, []tables.Rules) {
	b := p.backfill
	span := p.calendar.Span(day).Intersect(calendar.Span{To: b.Closed})
	if !b.Range.Empty() {
		return span.Intersect(b.Range), p.meters
	}
	return span, slices.DeleteFunc(slices.Clone(p.meters), func(m tables.Rules) bool {
		return p.isFrozen(m.Slug, day, m.Basis, b.Run.RunID)
	})
}

// computes reports whether the run gives some windows of a day new numbers.
func (p *planner) computes(meters []tables.Rules, day calendar.Day, span calendar.Span) bool {
	b := p.backfill
	readWhole := b.Whole == nil || b.Whole[day]
	if span.Empty() || !readWhole || overlapsAny(p.plan.Kept[day], span) {
		return false
	}
	return !b.Range.Empty() || p.isDue(meters, day, span)
}

func (p *planner) claim(meters []tables.Rules, day calendar.Day, span calendar.Span) error {
	if p.hidesFastNumbers(day, span) {
		if !p.consent.Replace {
			return fmt.Errorf("a stream has counted %s, but the archive has no file for it; restore them, "+
				"or pass --day %[1]s --replace to make the day final with no events", day)
		}
		p.guard.drop(day, "the stream's numbers")
	}
	run := &p.backfill.Run
	for _, m := range meters {
		p.take(run.Claim(m, day, span))
	}
	p.plan.Days[day] = span
	for digest, path := range p.backfill.Needs[day] {
		source := tables.DaySource{RunID: run.RunID, Day: day, Source: path, Digest: digest}
		p.plan.Catalog.DaySources = append(p.plan.Catalog.DaySources, source)
	}
	return nil
}

// hidesFastNumbers reports whether a stream has counted windows of which the run's archive knows
// nothing. Final zeros would hide those numbers.
func (p *planner) hidesFastNumbers(day calendar.Day, span calendar.Span) bool {
	b := p.backfill
	if len(b.Covered) == 0 || len(b.Needs[day]) > 0 || overlapsAny(b.Covered, span) {
		return false
	}
	return slices.ContainsFunc(b.Before.Claims, func(claim tables.Claim) bool {
		return claim.Kind == tables.Stream && overlaps(claim.Span(), span)
	})
}

// isRewritten reports whether a day has numbers from a path that now has other content. The file
// may have been edited, or the path used again for another day's export: only the user knows which.
func (p *planner) isRewritten(day calendar.Day) bool {
	for _, claim := range p.claimsOn(day) {
		for _, path := range p.missing(&claim) {
			if p.backfill.Paths[path] {
				return true
			}
		}
	}
	return false
}

// claimsOn returns the claims of the config's meters on a day.
func (p *planner) claimsOn(day calendar.Day) []tables.Claim {
	var claims []tables.Claim
	for _, m := range p.meters {
		claims = append(claims, p.claimSet.On(m.Slug, day)...)
	}
	return claims
}
