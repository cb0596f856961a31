// Package api says what each endpoint of the API asks of a warehouse.
package api

import (
	"context"
	"errors"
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
	all := []web.Endpoint{
		s.meters(), s.usage(), s.comparison(), s.top(), s.quotas(), s.quotaCheck(), s.divergenceStatus(),
	}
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

// The fields that several answers have.
var (
	meterField       = web.Field{Name: "meter", Doc: "The meter's slug."}
	aggregationField = web.Field{Name: "aggregation", Doc: "The meter's aggregation."}
	tenantField      = web.Field{Name: "tenant_id", Doc: "The tenant."}
	unitField        = web.Field{Name: "unit", Doc: "The unit, for a meter that reads the quantity; else empty."}
)
