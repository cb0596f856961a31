package live

import (
	"slices"
	"time"
)

// longestHold is how far out of order a backlog may be delivered without events missing their window.
const longestHold = 10 * time.Minute

// watermark estimates the publish time before which Pub/Sub has delivered everything. Pub/Sub does
// not say, so an estimate can be too early: a message before it is still archived, its event is
// listed as missed if its window has gone, and its day is backfilled again.
type watermark struct {
	delay, redelivery time.Duration

	heldUntil   time.Time
	lastBacklog time.Time
	recent      []receipt
}

type receipt struct{ at, oldest time.Time }

// received notes the earliest publish time of some messages.
func (w *watermark) received(now, oldest time.Time) {
	if now.Sub(oldest) > w.delay {
		w.lastBacklog = now
	}
	w.recent = append(w.recent, receipt{now, oldest})
}

// interrupted notes that messages may have gone to a pull that has died.
func (w *watermark) interrupted(now time.Time) { w.heldUntil = now.Add(w.redelivery + 2*w.delay) }

// at returns the estimate, or zero while there is none. When idle it follows the clock. In a backlog
// it stays with the oldest message that has come lately.
func (w *watermark) at(now time.Time) int64 {
	if now.Before(w.heldUntil) {
		return 0
	}
	memory := w.delay
	if now.Sub(w.lastBacklog) <= w.delay {
		memory = longestHold
	}
	w.recent = slices.DeleteFunc(w.recent, func(r receipt) bool { return now.Sub(r.at) > memory })
	mark := now.Add(-w.delay).UnixNano()
	for _, r := range w.recent {
		mark = min(mark, r.oldest.UnixNano())
	}
	return mark
}
