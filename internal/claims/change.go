package claims

import (
	"errors"
	"fmt"
	"slices"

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

// change revises the final claims for a backfill, a publish or a revert. It notes what that does
// without the user's consent.
type change struct {
	consent  Consent
	claimSet *Set
	configs  Configs
	saw      map[tables.RunDay]map[string]string // the files behind each run's day: a path for each digest
	names    map[string]string                   // a path for each digest
	closed   map[string]bool                     // by period

	given    map[string]bool                  // the digests of the files behind the new numbers
	replaced map[calendar.Day]map[string]bool // by day, the digests that the given files restate

	guard    replaceGuard
	restated []string // the closed periods that would change
}

func newChange(run tables.Run, before *tables.Catalog, consent Consent, given map[string]bool) *change {
	c := &change{
		consent:  consent,
		claimSet: Open(run, before.Claims),
		configs:  ConfigsOf(run, before),
		saw:      map[tables.RunDay]map[string]string{},
		names:    map[string]string{},
		closed:   map[string]bool{},
		given:    given,
		guard:    replaceGuard{lacking: map[string]string{}, dropped: map[calendar.Day][]string{}},
	}
	for _, source := range before.Sources {
		c.names[source.Digest] = source.Source
	}
	for _, source := range before.DaySources {
		key := source.RunDay()
		if c.saw[key] == nil {
			c.saw[key] = map[string]string{}
		}
		c.saw[key][source.Digest] = source.Source
	}
	for _, closing := range before.Closings {
		c.closed[closing.Period] = true
	}
	return c
}

// filesOf returns the files behind a claim's numbers: a path for each digest.
func (c *change) filesOf(claim *tables.Claim) map[string]string {
	return c.saw[claim.RunDay()]
}

// accountsFor reports whether the new numbers of a day come from a file, or restate it.
func (c *change) accountsFor(day calendar.Day, digest string) bool {
	return c.given[digest] || c.replaced[day][digest]
}

// missing returns those of a claim's files that the new numbers do not account for.
func (c *change) missing(claim *tables.Claim) map[string]string {
	missing := map[string]string{}
	for digest, path := range c.filesOf(claim) {
		if !c.accountsFor(claim.Day, digest) {
			missing[digest] = path
		}
	}
	return missing
}

// isProtected reports whether a day is closed, and the user has not allowed restating it.
func (c *change) isProtected(day calendar.Day) bool {
	return c.closed[day.Period()] && !c.consent.Restate
}

// isFrozen reports whether a meter's day is protected, and a run would compute it in another way:
// for the first time, on another basis, or without the later inputs that it has.
func (c *change) isFrozen(meter string, day calendar.Day, basis, runID string) bool {
	if !c.isProtected(day) {
		return false
	}
	claims := c.claimSet.On(meter, day)
	return len(claims) == 0 || slices.ContainsFunc(claims, func(claim tables.Claim) bool {
		return claim.Basis != basis || c.configs.hasLaterInputs(claim.RunID) && !c.configs.hasLaterInputs(runID)
	})
}

// take makes a claim, which waits for the files with some digests. It also waits for those that the
// claims it replaces were waiting for, unless the new numbers account for them.
func (c *change) take(claim tables.Claim, awaits ...string) {
	day := claim.Day
	awaits = slices.Clip(awaits)
	restates := c.isFrozen(claim.Meter, day, claim.Basis, claim.RunID)
	for _, old := range c.claimSet.On(claim.Meter, day) {
		if !overlaps(old.Span(), claim.Span()) {
			continue
		}
		missing := c.missing(&old)
		unread := slices.DeleteFunc(old.Awaited(), func(digest string) bool { return c.accountsFor(day, digest) })
		switch {
		case c.consent.Replace:
			restates = restates || len(missing) > 0 && c.isProtected(day)
			c.dropFiles(day, missing, unread)
		case len(missing) > 0:
			c.guard.refuse(day, missing)
		default:
			awaits = append(awaits, unread...)
		}
	}
	if restates {
		c.restated = append(c.restated, day.Period())
	}
	setAwaited(&claim, awaits)
	c.claimSet.Claim(claim)
}

func (c *change) dropFiles(day calendar.Day, missing map[string]string, unread []string) {
	for _, path := range missing {
		c.guard.drop(day, path)
	}
	for _, digest := range unread {
		c.guard.drop(day, c.names[digest])
	}
}

// refusal returns nil if the change had all the consent that it needs.
func (c *change) refusal() error {
	if len(c.restated) == 0 {
		return c.guard.refusal()
	}
	return errors.Join(c.guard.refusal(), fmt.Errorf("this would change closed %s other than through new records: "+
		"by a changed or new meter, or by dropping files. Nothing was published. "+
		"Pass --restate to do that; the next close then carries the adjustments", Listed(c.restated, 10)))
}
