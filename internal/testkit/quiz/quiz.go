package quiz

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"tallyline/internal/query"
	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
)

// Site is where a quiz is held.
type Site struct {
	// Warehouse is empty, and Replay and Backfill write to it with Config.
	Warehouse warehouse.Warehouse
	Replay    func(path string)
	Backfill  func(path string, from, to time.Time)
	// Askers are the ways of answering that must all agree with the model.
	Askers map[string]query.Options
	// Questions is how many of each kind every meter is asked, after each run.
	Questions int
}

type quiz struct {
	*testing.T
	Site
	random *rand.Rand
	zone   *time.Location
	askers map[string]*query.Answers
	// The events behind fast numbers, final ones, and the two combined.
	fast, final, best []event
	statuses          [][]string // the view quota_status
	// The range that is final. The replay covers the windows of all events.
	finalFrom, finalTo time.Time
}

// Run asks random questions as a replay and two backfills add to a warehouse.
func Run(t *testing.T, random *rand.Rand, site Site) {
	q := &quiz{T: t, Site: site, random: random, askers: map[string]*query.Answers{}}
	c, err := config.Parse("quiz", []byte(Config()))
	q.check(err)
	q.zone = c.Timezone.Location()
	for name, options := range site.Askers {
		q.askers[name] = query.New(c, site.Warehouse, options)
		defer q.askers[name].Close()
	}
	events := newEvents(random, 400)
	path := filepath.Join(t.TempDir(), "events.jsonl")
	q.check(os.WriteFile(path, lines(events), 0o666))

	site.Replay(path)
	q.ask(events, start, start)
	for _, hours := range [][2]time.Duration{{10, 26}, {0, length / time.Hour}} {
		from := start.Add(hours[0] * time.Hour)
		to := start.Add(hours[1] * time.Hour)
		site.Backfill(path, from, to)
		q.ask(events, from, to)
	}
}

func (q *quiz) check(err error) {
	q.Helper()
	if err != nil {
		q.Fatal(err)
	}
}

func within(t, from, to time.Time) bool { return !t.Before(from) && t.Before(to) }

// ask is told the range that is final.
func (q *quiz) ask(events []event, from, to time.Time) {
	q.fast = nil
	q.final = nil
	q.best = nil
	q.finalFrom, q.finalTo = from, to
	for _, e := range events {
		e.source = "fast"
		if !e.late {
			q.fast = append(q.fast, e)
		}
		if within(e.at, from, to) {
			e.source = "final"
			q.final = append(q.final, e)
		}
		if !e.late || e.source == "final" {
			q.best = append(q.best, e)
		}
	}
	var err error
	const statuses = "SELECT meter, tenant_id, period, unit, used, quota, remaining, source FROM quota_status"
	q.statuses, err = model.Rows(q.Context(), q.Warehouse, statuses)
	q.check(err)
	for _, meter := range aggregations {
		for range q.Questions {
			q.usage(meter)
			q.top(meter)
		}
		q.quotas(meter)
	}
}

// inCommonWindows keeps the events of the windows that both sides cover.
func (q *quiz) inCommonWindows(events []event) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !within(e.at, q.finalFrom, q.finalTo) })
}

// expect compares what each asker says with what the model does.
func (q *quiz) expect(question string, want []string, ask func(*query.Answers) ([]string, error)) {
	q.Helper()
	for name, asker := range q.askers {
		got, err := ask(asker)
		if diff := gocmp.Diff(want, got); err != nil || diff != "" {
			q.Fatalf("%s, %s: error %v (-model +answer):\n%.3000s", question, name, err, diff)
		}
	}
}

func (q *quiz) selection(meter string, names ...string) query.Selection {
	edge := func() time.Time { return model.Pick(q.random, q.fast...).at.Truncate(time.Minute) }
	s := query.Selection{
		Meter: meter,
		From:  model.Pick(q.random, start, edge()),
		To:    model.Pick(q.random, start.Add(length), edge()),
		Where: map[string][]string{},
	}
	if !s.From.Before(s.To) {
		s.From, s.To = s.To, s.From.Add(time.Minute)
	}
	if q.random.IntN(3) == 0 {
		s.Tenant = model.Pick(q.random, choices["tenant_id"]...)
	}
	for _, name := range names {
		for q.random.IntN(4) == 0 {
			s.Where[name] = append(s.Where[name], model.Pick(q.random, choices[name]...))
		}
	}
	return s
}

func selected(s query.Selection, events []event) []event {
	return slices.DeleteFunc(readBy(s.Meter, events), func(e event) bool {
		for name, values := range s.Where {
			if !slices.Contains(values, e.has[name]) {
				return true
			}
		}
		return !within(e.at, s.From, s.To) || s.Tenant != "" && e.has["tenant_id"] != s.Tenant
	})
}

func text(value *string) string {
	if value == nil {
		return ""
	}
	return *value
}

func spell(r *query.Reading) string { return fmt.Sprint(r.Value, " of ", r.Events, " ", r.Source) }

// usageQuestion is one that both the model and an asker answer, in rows of the same spelling.
type usageQuestion struct{ query.UsageQuestion }

func (u *usageQuestion) place(at time.Time, value func(string) string, unit string) string {
	name := at.In(u.Zone).Format(layouts[string(u.By)])
	for _, group := range u.GroupBy {
		name += "|" + value(group)
	}
	return name + "|" + unit + ": "
}

func (u *usageQuestion) modelled(events []event) (rows []string) {
	placeOf := func(e event) string {
		return u.place(e.at, func(name string) string { return e.has[name] }, e.unit)
	}
	for name, group := range groupBy(selected(u.Selection, events), placeOf) {
		rows = append(rows, name+spellReading(u.Meter, group))
	}
	return rows
}

func (u *usageQuestion) answered(p query.Place, r *query.Reading) string {
	return u.place(p.From, func(name string) string { return text(p.Group[name]) }, p.Unit) + spell(r)
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

func (q *quiz) usage(meter string) {
	zone, err := time.LoadLocation(model.Pick(q.random, "UTC", "America/New_York", "Asia/Kathmandu", "Pacific/Chatham"))
	q.check(err)
	var u usageQuestion
	u.Zone = zone
	u.By = query.Bucket(model.Pick(q.random, slices.Sorted(maps.Keys(layouts))...))
	u.Selection = q.selection(meter, "region", oddName)
	for _, name := range []string{"region", "tenant_id", oddName} {
		if q.random.IntN(3) == 0 {
			u.GroupBy = append(u.GroupBy, name)
		}
	}
	q.compare(u)

	// Sides cannot be compared under a filter on detail, so only this question has those.
	maps.Copy(u.Where, q.selection(meter, "ip", "user").Where)
	want := u.modelled(q.best)
	if len(want) > 0 {
		want = append(want, sourceOf(selected(u.Selection, q.best)))
	}
	q.expect(fmt.Sprintf("usage %+v", u), sorted(want), func(a *query.Answers) (rows []string, err error) {
		answer, err := a.Usage(q.Context(), u.UsageQuestion)
		if err != nil || len(answer.Rows) == 0 {
			return nil, err
		}
		for _, row := range answer.Rows {
			rows = append(rows, u.answered(row.Place, &row.Reading))
		}
		return sorted(append(rows, string(answer.Source))), nil
	})
}

func (q *quiz) compare(u usageQuestion) {
	want := append(u.modelled(q.inCommonWindows(q.fast)), u.modelled(q.inCommonWindows(q.final))...)
	q.expect(fmt.Sprintf("compare %+v", u), sorted(want), func(a *query.Answers) (rows []string, err error) {
		answer, err := a.Compare(q.Context(), u.UsageQuestion)
		if err != nil {
			return nil, err
		}
		for _, row := range answer.Rows {
			for _, side := range []*query.Reading{row.Fast, row.Final} {
				if side != nil {
					rows = append(rows, u.answered(row.Place, side))
				}
			}
		}
		return sorted(rows), nil
	})
}

func (q *quiz) top(meter string) {
	question := query.TopQuestion{
		Selection: q.selection(meter, "region", "ip"),
		By:        model.Pick(q.random, "region", "tenant_id", oddName),
		N:         1 + q.random.IntN(5),
	}
	events := selected(question.Selection, q.best)
	units := groupBy(events, func(e event) string { return e.unit })
	var want []string
	for _, unit := range slices.Sorted(maps.Keys(units)) {
		groups := groupBy(units[unit], func(e event) string { return e.has[question.By] })
		ranked := slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
			largestFirst := valueOf(meter, groups[b]).Cmp(valueOf(meter, groups[a]))
			return cmp.Or(largestFirst, cmp.Compare(cmp.Or(a, "\xff"), cmp.Or(b, "\xff")))
		})
		for i, key := range ranked[:min(question.N, len(ranked))] {
			want = append(want, fmt.Sprintln(unit, i+1, key, spellReading(meter, groups[key]), sourceOf(events)))
		}
	}
	q.expect(fmt.Sprintf("top %+v", question), want, func(a *query.Answers) (rows []string, err error) {
		answer, err := a.Top(q.Context(), question)
		for i := 0; err == nil && i < len(answer.Rows); i++ {
			row := answer.Rows[i]
			rows = append(rows, fmt.Sprintln(row.Unit, row.Rank, text(row.Key), spell(&row.Reading), answer.Source))
		}
		return rows, err
	})
}
