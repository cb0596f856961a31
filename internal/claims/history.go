package claims

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Consent is what the user allows a change of final numbers to do.
type Consent struct {
	// Replace allows dropping files that numbers were computed from.
	Replace bool
	// Restate allows changing a closed period other than through new records.
	Restate bool
}

type runDay struct {
	runID string
	day   calendar.Day
}

// history guards the final numbers that a backfill, a publish or a revert would change.
type history struct {
	Consent
	book     *Book
	configs  Configs
	saw      map[runDay]map[string]string     // the files that each run needed: a path for each digest
	closed   map[string]bool                  // periods
	billed   map[string][]string              // the meters with a price in each of those
	given    map[string]bool                  // the digests of the files behind the new numbers
	replaced map[calendar.Day]map[string]bool // by day, those that the given ones restate

	names  map[string]string        // a path for each digest
	gone   func(digest string) bool // whether a file no longer exists
	pruned []calendar.Day           // the days that keep their numbers only for want of consent

	guarded  []string                  // the days that would lose files
	lacking  map[string]string         // those files: a path for each digest
	lost     []string                  // those of the files that no longer exist
	dropped  map[calendar.Day][]string // with consent
	restated []string                  // the closed periods that would change
}

func newHistory(run tables.Run, before *tables.Catalog, consent Consent, given map[string]bool) *history {
	h := &history{
		Consent: consent, book: Open(run, before.Claims), configs: ConfigsOf(run, before),
		saw: map[runDay]map[string]string{}, closed: map[string]bool{}, billed: map[string][]string{}, given: given,
		names: map[string]string{}, lacking: map[string]string{}, dropped: map[calendar.Day][]string{},
	}
	for _, source := range before.Sources {
		h.names[source.Digest] = source.Source
	}
	for _, source := range before.DaySources {
		key := runDay{source.RunID, source.Day}
		if h.saw[key] == nil {
			h.saw[key] = map[string]string{}
		}
		h.saw[key][source.Digest] = source.Source
	}
	for _, closing := range before.Closings {
		prices, _ := closing.PriceList() // the next close reports a fault
		for _, price := range prices {
			if !slices.Contains(h.billed[closing.Period], price.Meter) {
				h.billed[closing.Period] = append(h.billed[closing.Period], price.Meter)
			}
		}
		h.closed[closing.Period] = true
	}
	return h
}

func (h *history) filesOf(claim *tables.Claim) map[string]string {
	return h.saw[runDay{claim.RunID, claim.Day}]
}

// has reports whether the new numbers of a day stand for a file.
func (h *history) has(day calendar.Day, digest string) bool {
	return h.given[digest] || h.replaced[day][digest]
}

// missing returns the paths of the claim's files that are not among those given.
func (h *history) missing(claim *tables.Claim) []string {
	var paths []string
	for digest, path := range h.filesOf(claim) {
		if !h.has(claim.Day, digest) {
			paths = append(paths, path)
		}
	}
	return paths
}

// frozen reports whether a meter's day is closed, and was not computed as a run would: on its basis, and
// without later inputs, if it has none.
func (h *history) frozen(meter string, day calendar.Day, basis, runID string) bool {
	claims := h.book.On(meter, day)
	return h.closed[day.Period()] && !h.Restate && (len(claims) == 0 || slices.ContainsFunc(claims, func(claim tables.Claim) bool {
		return claim.Basis != basis || h.configs.hasLaterInputs(claim.RunID) && !h.configs.hasLaterInputs(runID)
	}))
}

// take makes a claim, and notes what it does without consent. A day that waits for other files stays stale.
func (h *history) take(claim tables.Claim, awaits ...string) {
	restates := h.frozen(claim.Meter, claim.Day, claim.Basis, claim.RunID)
	for _, old := range h.book.On(claim.Meter, claim.Day) {
		if old.Span().Intersect(claim.Span()).Empty() {
			continue
		}
		missing := h.missing(&old)
		restates = restates || len(missing) > 0 && h.Replace && h.closed[claim.Day.Period()] && !h.Restate
		unread := slices.DeleteFunc(awaited(&old), func(digest string) bool { return h.has(claim.Day, digest) })
		switch {
		case h.Replace:
			h.drop(claim.Day, missing...)
			for _, digest := range unread {
				h.drop(claim.Day, h.names[digest])
			}
		case len(missing) > 0:
			h.guard(&old)
		default:
			awaits = append(awaits, unread...)
		}
	}
	if restates {
		h.restated = append(h.restated, claim.Day.Period())
	}
	claim.Stale = len(awaits) > 0
	claim.Awaits = joined(awaits)
	h.book.Claim(claim)
}

func (h *history) refusal() error {
	err := h.guardRefusal()
	if len(h.restated) > 0 {
		err = errors.Join(err, fmt.Errorf("this would change closed %s other than through new records: by a changed or new meter, or by dropping files. "+
			"Nothing was published. Pass --restate to do that; the next close then carries the adjustments", Listed(h.restated, 10)))
	}
	return err
}

func awaited(claim *tables.Claim) []string {
	return strings.FieldsFunc(claim.Awaits, func(r rune) bool { return r == ',' })
}

func joined(digests []string) string {
	slices.Sort(digests)
	return strings.Join(slices.Compact(digests), ",")
}

// Listed spells the first few of some names, in order and each once.
func Listed(names []string, most int) string {
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
