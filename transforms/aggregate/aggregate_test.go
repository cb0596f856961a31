package aggregate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	beamwindow "github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"tallyline/internal/testkit/statetest"
	"tallyline/io/parcel"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

var start = time.Date(2026, 3, 12, 8, 0, 0, 0, time.UTC)

// refresher feeds a stream's second stage with events of the given ads.
func refresher(t *testing.T) func(s *statetest.State, ads ...string) ([]string, error) {
	const yaml = "meters: [{slug: clicks, eventType: click, aggregation: COUNT, groupBy: {ad: $.ad, site: $.site}}]"
	c, err := config.Parse("", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	fn := newRefreshFn(job.Job{RunID: t.Name(), Kind: tables.Stream, Metering: c.Metering(), Shards: 1})
	if err := fn.Setup(); err != nil {
		t.Fatal(err)
	}
	return func(s *statetest.State, ads ...string) (rows []string, err error) {
		combiner := NewCombiner(c, 1, parcel.NewStore(""))
		for _, ad := range ads {
			group := wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(nil, ""), ad), "")
			combiner.Add(start.UnixNano(), Plain, &event.Event{Tenant: []byte("a")}, &event.Reading{Group: group})
		}
		_ = Drain([]*Combiner{combiner}, time.Minute, func(_ time.Time, shard int, parcels []parcel.Parcel) {
			minute := beamwindow.IntervalWindow{
				Start: mtime.FromTime(start),
				End:   mtime.FromTime(start.Add(time.Minute)),
			}
			err = fn.ProcessElement(minute, s, shard, parcel.Batch{Parcels: parcels}, func(batch tables.Batch) {
				for _, row := range batch.Usage {
					rows = append(rows, fmt.Sprint(row.Dimensions, " ", decimal.FromBytes(row.Value[:])))
				}
			}, nil)
		})
		return rows, err
	}
}

func TestAnOpenWindowIsRefreshedAndARetryAddsNothing(t *testing.T) {
	refresh, s := refresher(t), statetest.New()
	if rows, err := refresh(s, "x", "x", "y"); len(rows) != 2 {
		t.Fatal(rows, err)
	}
	for _, attempt := range []*statetest.State{s.Checkpoint(), s.Checkpoint()} {
		if rows, err := refresh(attempt, "x"); !slices.Equal(rows, []string{`{"ad":"x","site":null} 3`}) {
			t.Error(rows, err)
		}
	}
}

func TestTooManySeriesNamesTheDimension(t *testing.T) {
	defer func(limit int64) { maxSeries = limit }(maxSeries)
	maxSeries = 500
	refresh, s := refresher(t), statetest.New()
	var ads []string
	for i := range maxSeries {
		ads = append(ads, fmt.Sprint(i))
	}
	if _, err := refresh(s, ads...); err != nil {
		t.Fatal(err)
	}
	const want = "meter clicks has more than the limit of 500 series in the window at 2026-03-12T08:00:00Z; " +
		"the groupBy dimension ad has the most values"
	if _, err := refresh(s, "one more"); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}
