package dedup

import (
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/testkit/beamtest"
	"tallyline/internal/testkit/statetest"
	"tallyline/io/parcel"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/internal/memo"
)

// stream drives the DoFn without a runner, so that a test can see its state and roll that back.
type stream struct {
	*testing.T
	fn    *dedupFn
	state *statetest.State
	late  []tables.Late
}

func newStream(t *testing.T) *stream {
	fn := newDedupFn(beamtest.Job(t, tables.Stream, sumMeter))
	if err := fn.Setup(); err != nil {
		t.Fatal(err)
	}
	return &stream{T: t, fn: fn, state: statetest.New()}
}

// tick delivers events of the given identities, which occur and arrive at one time.
func (s *stream) tick(watermark, at time.Duration, want tally.Counts, identities ...uint64) {
	s.Helper()
	var deliveries []delivery
	for _, id := range identities {
		deliveries = append(deliveries, delivery{id: id, quantity: 1, occurred: at, arrival: at})
	}
	batch := batchOf(s.T, deliveries...)
	batch.Watermark = beamtest.At(watermark)
	partials := func(beam.EventTime, int, parcel.Batch) {}
	rows := func(rows tables.Batch) { s.late = append(s.late, rows.Late...) }
	if err := s.fn.ProcessElement(s.Context(), s.state, 0, batch, partials, rows); err != nil {
		s.Fatalf("at %s: %v", at, err)
	}
	wantCounts(s.T, s.fn.Job, want)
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
