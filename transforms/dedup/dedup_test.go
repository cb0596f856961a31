package dedup

import (
	"fmt"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"
	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/beamtest"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
	"tallyline/transforms/aggregate"
	"tallyline/transforms/decode"
)

func init() {
	register.Function2x0(spellRows)
	register.Function4x0(spellTime)
	register.Emitter1[string]()
}

func TestMain(m *testing.M) { beamtest.Main(m) }

// A window is a minute long, and closes 3 minutes after its end.
const sumMeter = `dedup: {fastHorizon: 1h, finalHorizon: 2h}
meters: [{slug: total, eventType: call, aggregation: SUM, valueProperty: $.quantity}]`

// delivery is an event for sumMeter. Its times are after beamtest.Start.
type delivery struct {
	id                uint64
	kind              event.Kind
	quantity          int64 // zero if the meter does not take it
	unreadable        bool
	occurred, arrival time.Duration
}

func (d delivery) pack() event.Packed {
	e := event.Event{
		Fingerprint: event.Fingerprint{Hi: d.id << 52, Lo: d.id},
		Kind:        d.kind,
		Occurred:    beamtest.At(d.occurred),
		Arrival:     beamtest.At(d.arrival),
		Tenant:      []byte("t"),
	}
	reading := event.Reading{Group: wire.AppendBytes(nil, ""), Value: decimal.FromInt(d.quantity).AppendBytes(nil)}
	if d.unreadable {
		reading = event.Reading{Outcome: event.Unreadable, Value: []byte("not a number")}
		e.Trailer = event.Origin{Source: "a.csv", Position: "line 2"}.Append(nil)
	}
	if d.quantity != 0 || d.unreadable {
		e.Readings = reading.Append(nil)
	}
	return e.Append(nil)
}

func batchOf(t *testing.T, deliveries ...delivery) parcel.Batch {
	t.Helper()
	var batch parcel.Batch
	packer := decode.NewIdentityPacker(1, parcel.NewStore(""), func(_ int, p parcel.Parcel) {
		batch.Parcels = append(batch.Parcels, p)
	})
	for _, d := range deliveries {
		if err := packer.Add(d.pack()); err != nil {
			t.Fatal(err)
		}
	}
	if err := packer.Flush(); err != nil {
		t.Fatal(err)
	}
	return batch
}

func clock(at tables.Micros) string { return time.Unix(0, at.Nanos()).UTC().Format(time.TimeOnly) }

func spellRows(rows tables.Batch, emit func(string)) {
	for _, row := range rows.Usage {
		emit(fmt.Sprintf("%s: %s from %d", clock(row.WindowStart), decimal.FromBytes(row.Value[:]), row.Events))
	}
	for _, row := range rows.Late {
		emit(fmt.Sprintf("arrived %s, missed: %t", clock(row.ArrivedAt), row.Missed))
	}
	for _, row := range rows.Rejects {
		emit(row.Source + ": " + row.Reason)
	}
}

func spellTime(at beam.EventTime, _ int, _ parcel.Batch, emit func(string)) {
	emit(at.ToTime().UTC().Format("15:04:05.000"))
}

func wantCounts(t *testing.T, j job.Job, want tally.Counts) {
	t.Helper()
	if diff := cmp.Diff(want, beamtest.Counts(t, j)); diff != "" {
		t.Fatalf("counts (-want +got):\n%s", diff)
	}
}

func TestEventsInABackfill(t *testing.T) {
	j := beamtest.Job(t, tables.Backfill, sumMeter)
	j.Range = calendar.Span{From: beamtest.At(0), To: beamtest.At(time.Hour)}
	batch := batchOf(t,
		delivery{id: 1, quantity: 1, arrival: time.Second}, // duplicate of the next, which arrived first
		delivery{id: 1, quantity: 1},
		delivery{id: 1, quantity: 5, arrival: 2 * time.Second}, // conflict
		delivery{id: 2, quantity: 10, arrival: time.Hour},      // late, which final numbers count
		delivery{id: 2, quantity: 10, arrival: 4 * time.Hour},  // counts again, beyond the horizon
		delivery{id: 3, quantity: 7},                           // corrected, by an amend that moves it
		delivery{id: 3, quantity: 100, kind: event.Amend, occurred: time.Minute, arrival: time.Hour},
		delivery{id: 4, quantity: 1000}, // corrected, like its void
		delivery{id: 4, kind: event.Void, arrival: time.Hour},
		delivery{id: 5}, // unmatched
		delivery{id: 6, unreadable: true},
		delivery{id: 7, quantity: 9, occurred: time.Hour, arrival: time.Hour}, // out of range
	)

	p, s := beam.NewPipelineWithRoot()
	partials, leftOut := Events(s, j, beamtest.Create(s, batch))
	usage, _ := aggregate.Windows(s, j, beam.WindowInto(s, window.NewFixedWindows(time.Minute), partials))
	usage = beam.WindowInto(s, window.NewGlobalWindows(), usage)
	// The first minute has 1 + 10 + 10 = 21, and the second has the amend.
	passert.Equals(s, beam.ParDo(s, spellRows, usage), "08:00:00: 21 from 3", "08:01:00: 100 from 1")
	passert.Equals(s, beam.ParDo(s, spellRows, leftOut), "a.csv: not a number")
	ptest.RunAndValidate(t, p)

	wantCounts(t, j, tally.Counts{
		Counted: 4, Duplicate: 1, Conflict: 1, Corrected: 3, Unmatched: 1, OutOfRange: 1, Rejected: 1,
		Unreadable: map[string]int64{"total": 1},
	})
}

func TestEventsInAStream(t *testing.T) {
	j := beamtest.Job(t, tables.Stream, sumMeter)
	first := batchOf(t, delivery{id: 1, quantity: 1}, delivery{id: 2, quantity: 10})
	first.Sequence = 1
	// The window of 08:00 closes at 08:04, which the second tick's watermark has reached.
	second := batchOf(t,
		delivery{id: 1, quantity: 1, arrival: 5 * time.Minute},  // a duplicate, and so not late
		delivery{id: 2, quantity: 20, arrival: time.Second},     // conflict
		delivery{id: 2, kind: event.Void, arrival: time.Minute}, // corrected, and not applied
		delivery{id: 3, quantity: 1, arrival: 4 * time.Minute},  // late
		delivery{id: 4, quantity: 1, arrival: time.Second},      // missed
		delivery{id: 5, quantity: 1, occurred: 4 * time.Minute, arrival: 4 * time.Minute},
	)
	second.Sequence = 2
	second.Watermark = beamtest.At(4 * time.Minute)

	p, s := beam.NewPipelineWithRoot()
	partials, leftOut := Events(s, j, beamtest.Create(s, first, second))
	// Events 1 and 2 count in the window of 08:00, and event 5 in that of 08:04.
	passert.Equals(s, beam.ParDo(s, spellTime, partials), "08:00:59.999", "08:04:59.999")
	passert.Equals(s, beam.ParDo(s, spellRows, leftOut),
		"arrived 08:04:00, missed: false", "arrived 08:00:01, missed: true")
	ptest.RunAndValidate(t, p)

	wantCounts(t, j, tally.Counts{Counted: 3, Duplicate: 1, Conflict: 1, Corrected: 1, Late: 1, Missed: 1})
}
