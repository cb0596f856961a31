package api

import (
	"context"
	"fmt"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/warehouse"
	"tallyline/io/web"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

const (
	statusSQL = `SELECT COUNT(*) AS uncompared_days, (SELECT COUNT(*) FROM findings WHERE meter IN (%s)) AS alarms
FROM (%s) AS u`
	lastReconciledDaySQL = "SELECT MAX(day) AS day FROM coverage WHERE kind = 'reconcile' AND meter IN (%s)"
	comparedRowSQL       = `SELECT r.meter FROM usage_final AS r
JOIN coverage AS c ON c.kind = 'reconcile' AND c.meter = r.meter AND c.day = r.day
  AND c.covered_from <= r.window_start AND r.window_start < c.covered_to
WHERE r.meter IN (%s) AND r.day %s '%s' LIMIT 1`
)

func (s *Site) divergenceStatus() web.Endpoint {
	return web.Endpoint{
		Path:    "divergence/status",
		Summary: "What is amiss with the config's meters even if every difference is explained.",
		Facts: []web.Field{
			{
				Name: "uncompared_days",
				Type: web.Integer,
				Doc:  "The days that have not been reconciled since their last backfill or stream.",
			},
			{
				Name: "alarms",
				Type: web.Integer,
				Doc:  "The findings that stand: unexplained differences, and explained ones past the tolerance.",
			},
			{
				Name: "uncovered_windows",
				Type: web.Integer,
				Doc:  "The windows with final numbers that no stream covered.",
			},
			{
				Name: "uncovered_events",
				Type: web.Integer,
				Doc:  "Their events. Each meter counts a window and an event once.",
			},
			{Name: "compared", Type: web.Boolean, Doc: "The windows that were reconciled hold final numbers."},
		},
		Answer: func(ctx context.Context, _ web.Args) (web.Answer, error) {
			return s.readers.answer(ctx, s.Answers.Read, func(reader warehouse.Reader) (web.Answer, error) {
				facts, err := statusFacts(ctx, reader, s.Config)
				return web.Answer{Facts: facts}, err
			})
		},
	}
}

func statusFacts(ctx context.Context, reader warehouse.Querier, c *config.Config) (cells, error) {
	var facts cells
	meters := reader.Dialect().List(c.Slugs())
	sql := fmt.Sprintf(statusSQL, meters, claims.Unreconciled(reader.Dialect(), c))
	err := warehouse.Each(ctx, reader, sql, func(row cells) error {
		facts = slices.Clone(row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	uncovered, err := claims.OnlyFinal(ctx, reader, c, calendar.Always)
	if err != nil {
		return nil, err
	}
	compared, err := anyCompared(ctx, reader, meters)
	if err != nil {
		return nil, err
	}
	facts = append(facts, warehouse.IntegerCell(uncovered.Windows), warehouse.IntegerCell(uncovered.Events))
	return append(facts, warehouse.BooleanCell(compared)), nil
}

// anyCompared reports whether a reconciled window holds a final number of some meters. It tries the
// last such day alone first, since BigQuery bills for every day that a query could read.
func anyCompared(ctx context.Context, reader warehouse.Querier, meters string) (bool, error) {
	lastDay, err := warehouse.One(ctx, reader, fmt.Sprintf(lastReconciledDaySQL, meters))
	if err != nil || lastDay[0] == "" {
		return false, err
	}
	for _, relation := range []string{"=", "<"} {
		found, err := warehouse.One(ctx, reader, fmt.Sprintf(comparedRowSQL, meters, relation, lastDay[0]))
		if err != nil || len(found) > 0 {
			return len(found) > 0, err
		}
	}
	return false, nil
}
