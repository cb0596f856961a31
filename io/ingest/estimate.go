package ingest

import (
	"slices"
	"time"
)

// longestHold is how far out of order a backlog may be delivered without events missing their window.
const longestHold = 10 * time.Minute

// estimate guesses the watermark of a transport that, like Pub/Sub, delivers in no order and does
// not say how far it has got. So it can be wrong: a message before it is still archived, its event
// is listed as missed if its window has gone, and its day is backfilled again.
type estimate struct {
	delay      time.Duration // a message that takes longer is part of a backlog
	redelivery time.Duration // how long the messages of a dead pull may take to come again

	heldUntil   time.Time // there is no estimate before then
	lastBacklog time.Time
	lastChecked time.Time
	recent      []receipt
}

type receipt struct{ at, oldest time.Time }

// received notes the earliest publish time of some messages.
func (e *estimate) received(now, oldest time.Time) {
	if now.Sub(oldest) > e.delay {
		e.lastBacklog = now
	}
	e.recent = append(e.recent, receipt{now, oldest})
}

// interrupted notes that messages may have gone to a pull that has died.
func (e *estimate) interrupted(now time.Time) { e.heldUntil = now.Add(e.redelivery + 2*e.delay) }

// checkPause notes an interruption if it was last called so long ago that nothing can have been
// taken for a while: the archive was away, or the machine asleep.
func (e *estimate) checkPause(now time.Time) {
	wallClock := now.Round(0) // the monotonic clock stands still in sleep
	if !e.lastChecked.IsZero() && wallClock.Sub(e.lastChecked) > idleEvery+max(e.delay, time.Second) {
		e.interrupted(now)
	}
	e.lastChecked = wallClock
}

// at returns the estimate, or zero while there is none. When idle it follows the clock. In a backlog
// it stays with the oldest message that has come lately.
func (e *estimate) at(now time.Time) int64 {
	if now.Before(e.heldUntil) {
		return 0
	}
	memory := e.delay
	if now.Sub(e.lastBacklog) <= e.delay {
		memory = longestHold
	}
	e.recent = slices.DeleteFunc(e.recent, func(r receipt) bool { return now.Sub(r.at) > memory })
	mark := now.Add(-e.delay).UnixNano()
	for _, r := range e.recent {
		mark = min(mark, r.oldest.UnixNano())
	}
	return mark
}
