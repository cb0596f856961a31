package dashboard

import (
	"context"
	"fmt"
	"slices"

	"tallyline/io/warehouse"
	"tallyline/io/web"
	"tallyline/pipelines/claims"
)

const verdictSQL = "SELECT COUNT(*) AS uncompared_days, (SELECT COUNT(*) FROM findings) AS alarms FROM (%s) AS u"

func (s *Site) verdict() web.Endpoint {
	return web.Endpoint{
		Path: "divergence/status", Summary: "What is amiss even if every difference is explained.",
		Facts: []web.Field{
			{Name: "uncompared_days", Type: web.Integer, Doc: "The days that have not been reconciled since their last backfill or stream."},
			{Name: "alarms", Type: web.Integer, Doc: "The findings that stand: unexplained differences, and explained ones past the tolerance."},
		},
		Answer: func(ctx context.Context, _ web.Args) (answer web.Answer, _ error) {
			reader, release, err := s.readers.take(ctx, s.Answers.Read)
			if err != nil {
				return answer, err
			}
			defer release()
			sql := fmt.Sprintf(verdictSQL, claims.Unreconciled(reader.Dialect(), s.Config))
			err = warehouse.Each(ctx, reader, sql, func(row cells) error { answer.Facts = slices.Clone(row); return nil })
			return answer, err
		},
	}
}
