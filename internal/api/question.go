package api

import (
	"context"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tallyline/internal/query"
	"tallyline/io/web"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
)

// withQuestion answers a request once its question has been read.
func (s *Site) withQuestion(
	answer func(context.Context, web.Args, query.UsageQuestion) (web.Answer, error),
) func(context.Context, web.Args) (web.Answer, error) {
	return func(ctx context.Context, a web.Args) (web.Answer, error) {
		q, err := s.question(a)
		if err != nil {
			return web.Answer{}, err
		}
		return answer(ctx, a, q)
	}
}

// question reads the parameters that usage, its comparison and top share.
func (s *Site) question(a web.Args) (q query.UsageQuestion, err error) {
	q = query.UsageQuestion{
		Selection: query.Selection{Meter: a.Get("meter"), Tenant: a.Get("tenant"), Where: map[string][]string{}},
		By:        query.Bucket(a.Get("by")),
		GroupBy:   a.Values["group_by"],
	}
	if !scalar(a, "last", (*config.Duration)(&q.Last)) {
		return q, web.BadRequest("last is a length of time such as 60m, 24h or 7d, and not %q", a.Get("last"))
	}
	zone := s.Config.Timezone
	if !scalar(a, "timezone", &zone) {
		return q, web.BadRequest("timezone is a zone such as UTC or Asia/Shanghai, and not %q", a.Get("timezone"))
	}
	q.Zone = zone.Location()
	if q.From, err = rangeEdge(a, "from", q.Zone); err != nil {
		return q, err
	}
	if q.To, err = rangeEdge(a, "to", q.Zone); err != nil {
		return q, err
	}
	for _, condition := range a.Values["where"] {
		name, value, found := strings.Cut(condition, "=")
		if !found {
			return q, web.BadRequest("where is NAME=VALUE, and not %q", condition)
		}
		q.Where[name] = append(q.Where[name], value)
	}
	return q, nil
}

// rangeEdge is zero if the parameter was not given.
func rangeEdge(a web.Args, name string, zone *time.Location) (time.Time, error) {
	if !a.Has(name) {
		return time.Time{}, nil
	}
	parser := instant.Parser{Zone: zone}
	nanos, err := parser.Parse([]byte(a.Get(name)))
	if err != nil {
		return time.Time{}, web.BadRequest(
			"%s is a time from 2000 on, such as 2026-03-12 or 2026-03-12T08:00:00Z, and not %q", name, a.Get(name))
	}
	return time.Unix(0, nanos), nil
}

// scalar reads a parameter as the config reads such a value.
func scalar(a web.Args, name string, into yaml.Unmarshaler) bool {
	return !a.Has(name) || into.UnmarshalYAML(&yaml.Node{Kind: yaml.ScalarNode, Value: a.Get(name)}) == nil
}
