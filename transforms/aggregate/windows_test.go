package aggregate

import (
	"fmt"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	"tallyline/internal/testkit/beamtest"
	"tallyline/io/parcel"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

func init() { register.Function2x0(spellRows) }

func TestMain(m *testing.M) { beamtest.Main(m) }

func spellRows(batch tables.Batch, emit func(string)) {
	clock := func(window tables.Micros) string { return window.Time().Format("15:04") }
	for _, row := range batch.Usage {
		value := decimal.FromBytes(row.Value[:])
		emit(fmt.Sprintf("%s %s: %s of %d events", row.Meter, clock(row.WindowStart), value, row.Events))
	}
	for _, row := range batch.Members {
		emit(fmt.Sprintf("%s %s: member %s", row.Meter, clock(row.WindowStart), row.Member))
	}
	for _, row := range batch.Expected {
		value := decimal.FromBytes(row.Value[:])
		emit(fmt.Sprintf("%s %s: a stream has %s, %s", row.Meter, clock(row.WindowStart), value, row.Amounts))
	}
}

// reading is what the job's only meter read from an event.
type reading struct {
	after time.Duration // beamtest.Start
	class Class
	value []byte
}

func number(n int64) []byte { return decimal.FromInt(n).AppendBytes(nil) }

// combine runs the first stage as one worker does.
func combine(t *testing.T, j job.Job, readings ...reading) (batch parcel.Batch) {
	t.Helper()
	c, err := j.Metering.Config()
	if err != nil {
		t.Fatal(err)
	}
	combiner := NewCombiner(c, j.Shards, parcel.NewStore(""))
	for _, r := range readings {
		e := &event.Event{Tenant: []byte("a"), Occurred: beamtest.At(r.after)}
		window := c.Calendar().WindowStart(e.Occurred)
		combiner.Add(window, r.class, e, &event.Reading{Value: r.value, Group: wire.AppendBytes(nil, "")})
	}
	err = Drain([]*Combiner{combiner}, time.Hour, func(_ time.Time, _ int, parcels []parcel.Parcel) {
		batch.Parcels = append(batch.Parcels, parcels...)
	})
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func meterJob(t *testing.T, aggregation string) job.Job {
	const yaml = "meters: [{slug: m, eventType: use, aggregation: %s, valueProperty: $.n}]"
	return beamtest.Job(t, tables.Backfill, fmt.Sprintf(yaml, aggregation))
}

func expectRows(t *testing.T, j job.Job, partials []parcel.Batch, want ...string) {
	t.Helper()
	pipeline, s := beam.NewPipelineWithRoot()
	rows, _ := Windows(s, j, beamtest.Create(s, partials...))
	passert.EqualsList(s, beam.ParDo(s, spellRows, rows), want)
	ptest.RunAndValidate(t, pipeline)
}

func TestWindowsMergesThePartialsOfAllWorkers(t *testing.T) {
	j := meterJob(t, "AVG")
	partials := []parcel.Batch{
		combine(t, j, reading{value: number(1)}, reading{after: 59 * time.Second, value: number(2)}),
		combine(t, j, reading{value: number(9)}, reading{after: time.Minute, value: number(5)}),
	}
	// The first minute is (1 + 2 + 9) / 3 = 4. The mean of the workers' means would be 5.25.
	expectRows(t, j, partials, "m 08:00: 4 of 3 events", "m 08:01: 5 of 1 events")
}

func TestWindowsCountsAValueOfTwoWorkersOnce(t *testing.T) {
	j := meterJob(t, "UNIQUE_COUNT")
	ann, bob := reading{value: []byte("ann")}, reading{value: []byte("bob")}
	partials := []parcel.Batch{combine(t, j, ann, ann, bob), combine(t, j, bob)}
	// One worker saw 2 values and the other 1, but they share bob.
	expectRows(t, j, partials, "m 08:00: 2 of 4 events", "m 08:00: member ann", "m 08:00: member bob")
}

func TestWindowsSaysWhatAStreamShouldHaveAndWhy(t *testing.T) {
	j := meterJob(t, "SUM")
	partials := []parcel.Batch{combine(t, j,
		reading{value: number(10)},
		reading{value: number(5), class: Late},
		reading{value: number(3), class: FastOnly + Duplicate},
	)}
	// A stream leaves out the late 5 and counts the duplicate 3, so it has 13. Then 13 + 5 - 3 = 15.
	expectRows(t, j, partials, "m 08:00: 15 of 2 events", `m 08:00: a stream has 13, {"late":"5","duplicate":"-3"}`)
}
