// Package api says what each endpoint of the API asks of a warehouse.
package api

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/bigquery"
	"tallyline/io/web"
	"tallyline/schemas/config"
)

// Site is what a server shows.
type Site struct {
	Config  *config.Config
	Answers *query.Answers
	// Warehouse names it to people, and Billed says that its queries cost money.
	Warehouse string
	Billed    bool
	// Refresh is how often an open dashboard asks again.
	Refresh time.Duration
	// Timeout is how long the server lets an answer take.
	Timeout time.Duration

	readers sharedReader
}

// Endpoints returns the whole API.
func (s *Site) Endpoints() []web.Endpoint {
	all := []web.Endpoint{s.meters(), s.usage(), s.comparison(), s.top(), s.quotas(), s.quotaCheck(), s.verdict()}
	for _, r := range slices.Concat(assuranceReports, billingReports) {
		all = append(all, s.endpointOf(r))
	}
	for i, e := range all {
		all[i].Answer = func(ctx context.Context, a web.Args) (web.Answer, error) {
			answer, err := e.Answer(ctx, a)
			return answer, asProblem(err)
		}
	}
	return all
}

func asProblem(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*query.Refusal)):
		return web.BadRequest("%v", err)
	case errors.As(err, new(*warehouse.AbsentError)):
		return web.NoWarehouse(err)
	case bigquery.OverBudget(err):
		return web.OverBudget(err)
	}
	return err
}

func (s *Site) meters() web.Endpoint {
	return web.Endpoint{
		Path: "meters", Summary: "The config's meters, and the server's settings. It reads no warehouse.",
		Facts: []web.Field{
			{Name: "warehouse", Doc: "Where the numbers are."},
			{Name: "timezone", Doc: "That of billing days and months."},
			{Name: "window_seconds", Type: web.Integer, Doc: "The length of a window."},
			{Name: "lateness_seconds", Type: web.Integer, Doc: "How long after its end a window stays open."},
			{Name: "refresh_seconds", Type: web.Integer, Doc: "How often the dashboard asks again."},
			{Name: "timeout_seconds", Type: web.Integer, Doc: "How long an answer may take."},
			{Name: "billed", Type: web.Boolean, Doc: "Queries cost money."},
		},
		Columns: []web.Field{
			meterField, {Name: "name", Doc: "The meter's name; else empty."}, aggregationField,
			{Name: "dimensions", Type: web.Names, Doc: "Its groupBy keys."},
			{Name: "detail", Type: web.Names, Doc: "Its detail properties."},
			{Name: "top_by", Nullable: true, Doc: "The dimension of its top list."},
			{Name: "has_quota", Type: web.Boolean, Doc: "The config has a quota for it."},
		},
		Answer: func(_ context.Context, a web.Args) (web.Answer, error) {
			days := s.Config.Calendar()
			answer := web.Answer{Facts: cells{
				warehouse.TextCell(s.Warehouse), warehouse.TextCell(days.Zone.String()),
				seconds(days.Window), seconds(days.Lateness), seconds(s.Refresh), seconds(s.Timeout),
				warehouse.BooleanCell(s.Billed),
			}}
			for _, m := range web.Page(a, s.Config.Meters) {
				var topBy *string
				if m.Top != nil {
					topBy = &m.Top.By
				}
				answer.Rows = append(answer.Rows, cells{
					warehouse.TextCell(m.Slug), warehouse.TextCell(m.Name), warehouse.TextCell(m.Aggregation), names(m.Dimensions()), names(slices.Sorted(maps.Keys(m.Detail))), warehouse.OptionalCell(topBy),
					warehouse.BooleanCell(slices.ContainsFunc(s.Config.Quotas, func(q config.Quota) bool { return q.Meter == m.Slug })),
				})
			}
			return answer, nil
		},
	}
}

// The fields that several answers have.
var (
	meterField       = web.Field{Name: "meter", Doc: "The meter's slug."}
	aggregationField = web.Field{Name: "aggregation", Doc: "The meter's aggregation."}
	tenantField      = web.Field{Name: "tenant_id", Doc: "The tenant."}
	unitField        = web.Field{Name: "unit", Doc: "The unit, for a meter that reads the quantity; else empty."}
)
