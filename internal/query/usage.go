package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// UsageQuestion asks for a meter's value.
type UsageQuestion struct {
	Selection
	By Bucket
	// Zone has the clocks that buckets go by. The default is the config's.
	Zone *time.Location
	// GroupBy names dimensions, and TenantKey.
	GroupBy []string
}

// Heading says what an answer is about.
type Heading struct {
	Meter       string             `json:"meter"`
	Aggregation config.Aggregation `json:"aggregation"`
	From        time.Time          `json:"from"`
	To          time.Time          `json:"to"`
	// Source is that of all the events selected or, if there are none, of the range.
	Source Source `json:"source"`
	// Redefined says that some of the range was computed with another definition than the meter has now.
	Redefined bool `json:"redefined"`
}

// Place is a bucket, a group and a unit. Its times are in the question's zone.
type Place struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Partial says that the range cuts the bucket, or that it has not ended yet.
	Partial bool `json:"partial"`
	// Group has a value for each name of GroupBy, which is nil where it is missing.
	Group map[string]*string `json:"group"`
	Unit  string             `json:"unit"`
}

// Reading is a value, with what is behind it.
type Reading struct {
	// Value is nil if a sum overflowed, or if rows were computed with another aggregation.
	Value  *config.Number `json:"value"`
	Events int64          `json:"events"`
	Source Source         `json:"source"`
}

// Usage has a row for each bucket, group and unit that has events, in that order.
type Usage struct {
	Heading
	Rows []UsageRow `json:"rows"`
}

// UsageRow is one value of a Usage.
type UsageRow struct {
	Place
	Reading
}

// Usage answers with final numbers where a backfill covers the window, and else with fast ones.
func (a *Answers) Usage(ctx context.Context, question UsageQuestion) (*Usage, error) {
	q, err := a.planUsage(&question)
	if err != nil {
		return nil, err
	}
	totals, source, err := a.totals(ctx, q)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(totals, byPlace)
	answer := &Usage{Heading: q.heading(source, question.Zone), Rows: make([]UsageRow, len(totals))}
	for i, t := range totals {
		answer.Rows[i] = UsageRow{q.place(&t, question.Zone), t.reading(q.aggregation)}
	}
	return answer, nil
}

func (a *Answers) planUsage(question *UsageQuestion) (*query, error) {
	q, err := a.plan(question.Selection, question.GroupBy)
	if err != nil {
		return nil, err
	}
	q.definition = a.config.Definition(q.meter)
	question.Zone = cmp.Or(question.Zone, a.days.Zone)
	q.edges, err = a.edges(q.span, question.By, question.Zone)
	if err != nil {
		return nil, err
	}
	q.whole = a.wholeBuckets(q.edges, question.By, question.Zone)
	return q, nil
}

func (q *query) heading(source Source, zone *time.Location) Heading {
	return Heading{
		Meter:       q.meter.Slug,
		Aggregation: q.meter.Aggregation,
		From:        timeOf(q.span.From).In(zone),
		To:          timeOf(q.span.To).In(zone),
		Source:      source,
		Redefined:   q.redefined,
	}
}

func (q *query) place(t *total, zone *time.Location) Place {
	from, to := q.edges[t.bucket], q.edges[t.bucket+1]
	p := Place{
		From:    timeOf(from).In(zone),
		To:      timeOf(to).In(zone),
		Partial: from < q.whole.From || to > q.whole.To,
		Group:   map[string]*string{},
		Unit:    t.unit,
	}
	for i, group := range q.groups {
		p.Group[group.name] = tables.Optional(t.keys[i])
	}
	return p
}
