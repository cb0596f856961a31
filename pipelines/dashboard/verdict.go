package dashboard

import (
	"context"
	"slices"

	"tallyline/io/warehouse"
	"tallyline/io/web"
)

// verdictSQL first counts the days that a stream covers too, and whose current backfill no reconcile has compared.
const verdictSQL = `SELECT COUNT(DISTINCT b.day) AS uncompared_days,
  (SELECT COUNT(*) FROM findings) AS alarms
FROM coverage AS b
JOIN coverage AS s ON s.meter = b.meter AND s.day = b.day AND s.covered_from < b.covered_to AND b.covered_from < s.covered_to
LEFT JOIN coverage AS c ON c.kind = 'reconcile' AND c.meter = b.meter AND c.day = b.day AND c.backfill_id = b.run_id
WHERE b.kind = 'backfill' AND s.kind = 'stream' AND c.meter IS NULL`

func (s *Site) verdict() web.Endpoint {
	return web.Endpoint{
		Path: "divergence/status", Summary: "What is amiss even if every difference is explained.",
		Facts: []web.Field{
			{Name: "uncompared_days", Type: web.Integer, Doc: "The days whose current backfill has not been reconciled."},
			{Name: "alarms", Type: web.Integer, Doc: "The findings that stand: unexplained differences, and explained ones past the tolerance."},
		},
		Answer: func(ctx context.Context, _ web.Args) (answer web.Answer, _ error) {
			reader, release, err := s.readers.take(ctx, s.Answers.Read)
			if err != nil {
				return answer, err
			}
			defer release()
			err = warehouse.Each(ctx, reader, verdictSQL, func(row cells) error { answer.Facts = slices.Clone(row); return nil })
			return answer, err
		},
	}
}
