package billing

import (
	"fmt"
	"slices"

	"tallyline/internal/claims"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// checkDating refuses when two billed months that follow each other date records differently. An
// event could then be billed in both, or in neither.
func checkDating(m month) error {
	periods := append(m.closedPeriods(), m.period)
	slices.Sort(periods)
	for i := 1; i < len(periods); i++ {
		earlier, later := m.other(periods[i-1]), m.other(periods[i])
		differ, err := newlyDatedDifferently(earlier, later)
		if err != nil {
			return err
		}
		if differ {
			return fmt.Errorf("%s and %s were computed with different input settings for occurred_at, "+
				"so an event could be billed in both, or in neither; run backfill --restate, "+
				"or pass --accept input if that moves no event between them", earlier.period, later.period)
		}
	}
	return nil
}

// newlyDatedDifferently passes over two closed months that already differed when the last of them
// was billed, since the user accepted that then. They can come to differ later by being restated.
func newlyDatedDifferently(a, b month) (bool, error) {
	differ, err := datedDifferently(a, b)
	if err != nil || !differ || !a.isClosed(a.period) || !b.isClosed(b.period) {
		return differ, err
	}
	lastClose := max(a.closings[a.period].Revision, b.closings[b.period].Revision)
	then := claims.Open(tables.Run{Kind: tables.Backfill, Revision: lastClose}, a.catalog.Claims)
	a.claimSet, b.claimSet = then, then
	differedThen, err := datedDifferently(a, b)
	return !differedThen, err
}

func datedDifferently(a, b month) (bool, error) {
	ours, err := billedInputs(a)
	if err != nil {
		return false, err
	}
	theirs, err := billedInputs(b)
	if err != nil {
		return false, err
	}
	for _, our := range ours {
		if slices.ContainsFunc(theirs, func(their config.Input) bool { return !our.DatesAlike(&their) }) {
			return true, nil
		}
	}
	return false, nil
}

// billedInputs returns the input settings with which a month's priced meters were computed.
func billedInputs(m month) ([]config.Input, error) {
	prices, err := m.prices()
	if err != nil {
		return nil, err
	}
	priced := map[string]bool{}
	for _, price := range prices {
		priced[price.Meter] = true
	}
	span := m.span()
	behind, err := m.configs.Behind(m.claimSet, func(claim *tables.Claim) bool {
		return priced[claim.Meter] && span.Contains(claim.Span().From)
	})
	if len(behind) == 0 {
		return nil, err
	}
	all := *behind[0] // a copy, to gather each input once
	for _, other := range behind {
		all.AddLaterInputs(other.Inputs()...)
	}
	return all.Inputs(), nil
}
