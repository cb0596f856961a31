package ingest

import (
	"testing"
	"time"
)

func TestTheWatermark(t *testing.T) {
	start := time.Date(2026, 3, 12, 8, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	w := estimate{delay: 5 * time.Second, redelivery: 25 * time.Second}
	expect := func(why string, now, want int) {
		t.Helper()
		if got := w.at(at(now)); got != at(want).UnixNano() {
			t.Errorf("%s: at second %d it is %s, want second %d", why, now, time.Unix(0, got).Sub(start), want)
		}
	}
	expect("idle, it follows the clock", 10, 5)

	w.received(at(11), at(10))
	w.received(at(14), at(13))
	expect("with traffic, it stays behind what came lately", 16, 10)

	w.received(at(20), at(-7200))
	for second := 21; second < 600; second++ {
		w.received(at(second), at(second-3600))
	}
	expect("in a backlog, it stays with the oldest", 600, -7200)
	for second := 600; second <= 700; second++ {
		w.received(at(second), at(second-3600))
	}
	expect("in a long backlog, it moves on", 700, 100-3600)
	expect("after the backlog, it catches up", 706, 701)

	w.interrupted(at(710))
	if got := w.at(at(744)); got != 0 {
		t.Errorf("before the leases of a dead pull have ended it is %d", got)
	}
	expect("after they have, it goes on", 745, 740)

	w.checkPause(at(746))
	w.checkPause(at(753))
	expect("the usual time between flushes is no pause", 753, 748)
	w.checkPause(at(761))
	if got := w.at(at(761)); got != 0 {
		t.Errorf("after a pause in which leases may have ended it is %d", got)
	}
}
