package query

import (
	"cmp"
	"context"
	"slices"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// TopQuestion asks for the groups with the largest values over a whole range.
type TopQuestion struct {
	Selection
	// By is a dimension or TenantKey. By and N default to the meter's top, else to the tenant and 10.
	By string
	N  int
}

// Top ranks each unit apart. Ties go by key, and a missing key comes after the others.
type Top struct {
	Heading
	By   string   `json:"by"`
	Rows []TopRow `json:"rows"`
}

// TopRow is one group. Its key is nil if the dimension is missing.
type TopRow struct {
	Rank int     `json:"rank"`
	Key  *string `json:"key"`
	Unit string  `json:"unit"`
	Reading
}

// Top answers from all groups of the range, and not from its windows' own lists.
func (a *Answers) Top(ctx context.Context, question TopQuestion) (*Top, error) {
	meter, err := a.meter(question.Meter)
	if err != nil {
		return nil, err
	}
	usual := cmp.Or(meter.Top, &config.Top{N: 10})
	by := cmp.Or(question.By, usual.By, TenantKey)
	q, err := a.plan(question.Selection, []string{by})
	if err != nil {
		return nil, err
	}
	q.top = cmp.Or(question.N, usual.N)
	if q.top < 1 || q.top > q.maxRows {
		return nil, refuse("a top list has from 1 to %d places, and not %d", q.maxRows, q.top)
	}
	q.definition = a.config.Definition(meter)
	totals, source, err := a.totals(ctx, q)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(totals, byRank(q.aggregation))
	answer := &Top{Heading: q.heading(source, a.days.Zone), By: by, Rows: make([]TopRow, len(totals))}
	for i, t := range totals {
		key := tables.Optional(t.keys[0])
		answer.Rows[i] = TopRow{Rank: 1, Key: key, Unit: t.unit, Reading: t.reading(q.aggregation)}
		if i > 0 && totals[i-1].unit == t.unit {
			answer.Rows[i].Rank += answer.Rows[i-1].Rank
		}
	}
	return answer, nil
}
