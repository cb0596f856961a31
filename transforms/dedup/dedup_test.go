package dedup

import (
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/statetest"
	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/decode"
	"tallyline/transforms/internal/memo"
)

var start = time.Date(2026, 3, 12, 8, 0, 0, 0, time.UTC)

type stream struct {
	*testing.T
	fn    *dedupFn
	state *statetest.State
	late  []tables.Late
}

func newStream(t *testing.T) *stream {
	c, err := config.Parse("", []byte("meters: [{slug: calls, eventType: call, aggregation: COUNT}]"))
	if err != nil {
		t.Fatal(err)
	}
	fn := newDedupFn(job.Job{RunID: t.Name(), Kind: tables.Stream, Metering: c.Metering(), Range: calendar.Always, Shards: 1, Reports: t.TempDir()})
	if err := fn.Setup(); err != nil {
		t.Fatal(err)
	}
	return &stream{T: t, fn: fn, state: statetest.New()}
}

// tick delivers events of the given identities, which occur and arrive at one time.
func (s *stream) tick(watermark, at time.Duration, want tally.Counts, identities ...uint64) {
	s.Helper()
	batch := parcel.Batch{Watermark: start.Add(watermark).UnixNano()}
	packer := decode.NewIdentityPacker(1, parcel.NewStore(""), func(_ int, p parcel.Parcel) { batch.Parcels = append(batch.Parcels, p) })
	for _, identity := range identities {
		e := event.Event{Fingerprint: event.Fingerprint{Hi: identity << 52, Lo: identity}, Readings: new(event.Reading).Append(nil)}
		e.Occurred = start.Add(at).UnixNano()
		e.Arrival = start.Add(at).UnixNano()
		_ = packer.Add(e.Append(nil))
	}
	_ = packer.Flush()
	err := s.fn.ProcessElement(s.Context(), s.state, 0, batch, func(beam.EventTime, int, parcel.Batch) {}, func(rows tables.Batch) { s.late = append(s.late, rows.Late...) })
	report := tally.NewReport("")
	if err == nil {
		err = reports.Collect(s.fn.Job.Reports, report)
	}
	if diff := cmp.Diff(want, report.Total(func(calendar.Day) bool { return true })); diff != "" || err != nil {
		s.Fatalf("at %s: %v (-want +got):\n%s", at, err, diff)
	}
}

func TestAnEventWhoseWriteFailedCountsWhenItIsRetried(t *testing.T) {
	s := newStream(t)
	s.tick(0, 0, tally.Counts{Counted: 1}, 1)
	checkpoint := s.state.Checkpoint()
	s.tick(0, time.Second, tally.Counts{Counted: 1, Duplicate: 1}, 1, 2)
	s.state = checkpoint
	s.tick(0, time.Second, tally.Counts{Counted: 1, Duplicate: 1}, 1, 2)
	s.tick(0, 2*time.Second, tally.Counts{Duplicate: 2}, 1, 2)
}

func TestStateHoldsTheHorizonAndLittleMore(t *testing.T) {
	s := newStream(t)
	for minute := range 600 {
		now := time.Duration(minute) * time.Minute
		if minute%7 == 0 {
			memories.Drop(func(memo.Key) bool { return true }) // as on another worker
		}
		s.tick(now, now, tally.Counts{Counted: 1}, uint64(minute))
		if minute >= 60 {
			s.tick(now, now, tally.Counts{Conflict: 1}, uint64(minute-60))
		}
		stored := 0
		for _, bag := range s.state.Bags {
			stored += len(bag)
		}
		if stored > 2*91 {
			t.Fatalf("after %d minutes state holds %d ticks", minute, stored)
		}
	}
}

func TestAnEventThatMissesItsWindowIsListed(t *testing.T) {
	s := newStream(t)
	s.tick(4*time.Minute-1, time.Second, tally.Counts{Counted: 1}, 1)
	s.tick(4*time.Minute, time.Second, tally.Counts{Missed: 1, Duplicate: 1}, 1, 2)
	if len(s.late) != 1 || !s.late[0].Missed || s.late[0].EventType != "call" {
		t.Errorf("late events are %+v", s.late)
	}
}
