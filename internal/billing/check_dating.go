package billing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// checkDating refuses where two months that are billed begin to differ in how they date records, since
// one might then be in both, or in neither. A closed month comes to differ by being restated.
func (c *closer) checkDating() error {
	configs := claims.ConfigsOf(c.Row, c.Before)
	periods := slices.Sorted(slices.Values(slices.AppendSeq([]string{c.Period}, maps.Keys(c.closed))))
	for i := 1; i < len(periods) && !c.AcceptInput; i++ {
		earlier, later := periods[i-1], periods[i]
		differ, err := c.datingDiffers(configs, c.book, earlier, later)
		if differ && c.Period != earlier && c.Period != later {
			lastClose := tables.Run{Kind: tables.Backfill, Revision: max(c.closed[earlier].Revision, c.closed[later].Revision)}
			accepted, thenErr := c.datingDiffers(configs, claims.Open(lastClose, c.Before.Claims), earlier, later)
			differ, err = !accepted, thenErr
		}
		if err != nil {
			return err
		}
		if differ {
			return fmt.Errorf("%s and %s were computed with different input settings for occurred_at, so an event could be billed in both, or in neither; "+
				"run backfill --restate, or pass --accept input if that moves no event between them", earlier, later)
		}
	}
	return nil
}

func (c *closer) datingDiffers(configs claims.Configs, book *claims.Book, earlier, later string) (bool, error) {
	ours, ourErr := c.inputsBilled(configs, book, earlier)
	theirs, theirErr := c.inputsBilled(configs, book, later)
	differs := func(a config.Input) bool {
		return slices.ContainsFunc(theirs, func(b config.Input) bool { return !a.DatesAlike(&b) })
	}
	return slices.ContainsFunc(ours, differs), cmp.Or(ourErr, theirErr)
}

// inputsBilled returns those behind the priced meters of a period.
func (c *closer) inputsBilled(configs claims.Configs, book *claims.Book, period string) (_ []config.Input, err error) {
	prices := c.Config.Prices
	if closing, closed := c.closed[period]; closed {
		if prices, err = closing.PriceList(); err != nil {
			return nil, err
		}
	}
	days := c.Config.Calendar()
	priced := map[string]bool{}
	for _, price := range prices {
		priced[price.Meter] = true
	}
	span := run.SpanOf(days, period)
	behind, err := configs.Behind(book, func(claim *tables.Claim) bool { return priced[claim.Meter] && span.Contains(claim.Span().From) })
	if len(behind) == 0 {
		return nil, err
	}
	all := *behind[0]
	for _, other := range behind {
		all.AddLaterInputs(other.Inputs()...)
	}
	return all.Inputs(), nil
}
