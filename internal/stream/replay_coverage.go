package stream

import (
	"slices"
	"time"

	"tallyline/schemas/calendar"
)

// longestCoveredGap keeps one event with a stray date from making a replay claim decades, day by day.
const longestCoveredGap = 366 * 24 * time.Hour

// played is the windows of a replay's records.
type played struct {
	onTime calendar.Spans
	late   calendar.Spans // that have only late records
	gaps   calendar.Spans // between those that are on time
}

// playedWindows takes the start of each window with records, and whether any of them was on time. A
// late record says nothing about the time since its window, so gaps lie only between the others.
func playedWindows(windows map[int64]bool, days calendar.Calendar) played {
	var onTime, late []calendar.Span
	for start, anyOnTime := range windows {
		window := calendar.Span{From: start, To: start + int64(days.Window)}
		if anyOnTime {
			onTime = append(onTime, window)
		} else {
			late = append(late, window)
		}
	}
	p := played{onTime: calendar.Union(onTime...), late: calendar.Union(late...)}
	for _, gap := range (calendar.Spans{p.onTime.Hull()}).Without(p.onTime) {
		if gap.To-gap.From <= int64(longestCoveredGap) {
			p.gaps = append(p.gaps, gap)
		}
	}
	return p
}

// span returns all windows that the replay may answer for.
func (p played) span() calendar.Spans {
	return calendar.Union(slices.Concat(p.onTime, p.late, p.gaps)...)
}

// claimed returns those that it does answer for. Where it has nothing on time, another stream keeps
// its window, and so its numbers and its rules.
func (p played) claimed(earlier *earlierStreams) calendar.Spans {
	free := p.span().Without(earlier.held()).Without(earlier.coveredByOthers())
	return calendar.Union(slices.Concat(p.onTime, free)...)
}
