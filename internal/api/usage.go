package api

import (
	"context"
	"slices"
	"strconv"

	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/io/web"
)

var (
	selectionParams = []web.Param{
		{Name: "meter", Required: true, Doc: "The meter's slug."},
		{
			Name: "last",
			Doc: "A length of time, such as 60m, 24h or 7d, that ends with the window that is open now. " +
				"Else give from and to.",
		},
		{Name: "from", Doc: "The start of the range: a day, or a time. One without an offset is in timezone."},
		{Name: "to", Doc: "The day or time before which the range ends."},
		{Name: "timezone", Doc: "An IANA zone. The default is the config's."},
		tenantFilter.Param,
		{
			Name:     "where",
			Repeated: true,
			Doc: "NAME=VALUE, for a dimension or a detail property. Values of one name are alternatives, " +
				"and an empty one stands for a missing value.",
		},
	}
	usageParams = slices.Concat(selectionParams, []web.Param{
		{
			Name:  "by",
			OneOf: []string{"window", "minute", "hour", "day", "month"},
			Doc:   "The bucket of each row. Without it there is one, for the whole range.",
		},
		{Name: "group_by", Repeated: true, Doc: "A dimension, or tenant_id."},
	})

	headingFields = []web.Field{
		meterField,
		aggregationField,
		{Name: "from", Type: web.Time, Doc: "The start of the range."},
		{Name: "to", Type: web.Time, Doc: "The end of the range."},
		sourceField,
		{
			Name: "redefined",
			Type: web.Boolean,
			Doc:  "Some of the range was computed with another definition than the meter has now.",
		},
	}
	placeFields = []web.Field{
		{Name: "from", Type: web.Time, Doc: "The start of the bucket, which is cut to the range."},
		{Name: "to", Type: web.Time, Doc: "The end of the bucket."},
		{Name: "group", Type: web.Keys, Doc: "The value of each group_by; null if it is missing."}, unitField,
	}
	readingFields = []web.Field{
		{
			Name:     "value",
			Type:     web.Decimal,
			Nullable: true,
			Doc:      "The value; null if a sum overflowed, or the aggregation has changed.",
		},
		{Name: "events", Type: web.Integer, Doc: "The events behind the value."},
		sourceField,
	}
	partialField = web.Field{
		Name: "partial", Type: web.Boolean, Doc: "The range cuts the bucket, or it has not ended yet.",
	}
	sourceField = web.Field{Name: "source", Doc: "fast, final or mixed."}
)

func heading(h query.Heading) cells {
	return cells{
		warehouse.TextCell(h.Meter),
		warehouse.TextCell(h.Aggregation),
		moment(h.From),
		moment(h.To),
		warehouse.TextCell(h.Source),
		warehouse.BooleanCell(h.Redefined),
	}
}

func place(p query.Place) cells {
	return cells{moment(p.From), moment(p.To), keys(p.Group), warehouse.TextCell(p.Unit)}
}

func reading(r query.Reading) cells {
	return cells{warehouse.DecimalCell(r.Value), warehouse.IntegerCell(r.Events), warehouse.TextCell(r.Source)}
}

func (s *Site) usage() web.Endpoint {
	return web.Endpoint{
		Path:    "usage",
		Summary: "A meter's value, from final numbers where there are any and else from fast ones.",
		Params:  usageParams,
		Facts:   headingFields,
		Columns: slices.Concat(placeFields, readingFields, []web.Field{partialField}),
		Answer: s.withQuestion(func(ctx context.Context, a web.Args, q query.UsageQuestion) (web.Answer, error) {
			found, err := s.Answers.Usage(ctx, q)
			if err != nil {
				return web.Answer{}, err
			}
			return answerWith(a, heading(found.Heading), found.Rows, func(r query.UsageRow) cells {
				return slices.Concat(place(r.Place), reading(r.Reading), cells{warehouse.BooleanCell(r.Partial)})
			}), nil
		}),
	}
}

func (s *Site) comparison() web.Endpoint {
	columns := slices.Clone(placeFields)
	for _, side := range []string{"fast", "final"} {
		columns = append(
			columns,
			web.Field{
				Name:     side + "_value",
				Type:     web.Decimal,
				Nullable: true,
				Doc:      "The " + side + " value; null if there is none.",
			},
			web.Field{Name: side + "_events", Type: web.Integer, Doc: "The events behind that."},
		)
	}
	columns = append(columns, web.Field{
		Name: "compared_seconds", Type: web.Integer,
		Doc: "How much of the bucket both sides cover. The values are of those windows alone.",
	})
	side := func(r *query.Reading) cells {
		if r == nil {
			r = new(query.Reading)
		}
		return reading(*r)[:2]
	}
	return web.Endpoint{
		Path: "usage/compare", Summary: "A meter's fast and final values, in the windows that both cover.",
		Params: usageParams, Facts: headingFields, Columns: columns,
		Answer: s.withQuestion(func(ctx context.Context, a web.Args, q query.UsageQuestion) (web.Answer, error) {
			found, err := s.Answers.Compare(ctx, q)
			if err != nil {
				return web.Answer{}, err
			}
			return answerWith(a, heading(found.Heading), found.Rows, func(r query.ComparisonRow) cells {
				return slices.Concat(place(r.Place), side(r.Fast), side(r.Final), cells{seconds(r.Compared)})
			}), nil
		}),
	}
}

func (s *Site) top() web.Endpoint {
	return web.Endpoint{
		Path: "top", Summary: "The groups with a meter's largest values over a whole range.",
		Params: slices.Concat(selectionParams, []web.Param{
			{Name: "by", Doc: "A dimension, or tenant_id. The default is that of the meter's top, else the tenant."},
			{
				Name: "n",
				Type: web.Integer,
				Doc:  "The places of each unit's list. The default is that of the meter's top, else 10.",
			},
		}),
		Facts: slices.Concat(headingFields, []web.Field{{Name: "by", Doc: "What the keys are."}}),
		Columns: slices.Concat([]web.Field{
			{Name: "rank", Type: web.Integer, Doc: "From 1, within the unit. Ties go by key."},
			{Name: "key", Nullable: true, Doc: "The group; null if the dimension is missing."}, unitField,
		}, readingFields),
		Answer: s.withQuestion(func(ctx context.Context, a web.Args, q query.UsageQuestion) (web.Answer, error) {
			n, _ := strconv.Atoi(a.Get("n")) // which is 0 without one
			found, err := s.Answers.Top(ctx, query.TopQuestion{Selection: q.Selection, By: a.Get("by"), N: n})
			if err != nil {
				return web.Answer{}, err
			}
			facts := append(heading(found.Heading), warehouse.TextCell(found.By))
			return answerWith(a, facts, found.Rows, func(r query.TopRow) cells {
				place := cells{warehouse.IntegerCell(r.Rank), warehouse.OptionalCell(r.Key), warehouse.TextCell(r.Unit)}
				return append(place, reading(r.Reading)...)
			}), nil
		}),
	}
}
