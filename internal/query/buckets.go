package query

import (
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
)

// Bucket is the stretch of time of each row of an answer.
type Bucket string

// The buckets. Those at the ends of a range are cut to it.
const (
	Total  Bucket = ""
	Window Bucket = "window"
	Minute Bucket = "minute"
	Hour   Bucket = "hour"
	Day    Bucket = "day"
	Month  Bucket = "month"
)

// maxBuckets is a little more than a month of minutes.
const maxBuckets = 50_000

// bucketEnd returns a function from an instant to the end of its bucket, or nil for an unknown bucket.
func (a *Answers) bucketEnd(span calendar.Span, by Bucket, zone *time.Location) func(int64) int64 {
	days := calendar.Calendar{Zone: zone}
	return map[Bucket]func(int64) int64{
		Total:  func(int64) int64 { return span.To },
		Window: func(at int64) int64 { return a.days.WindowStart(at) + int64(a.days.Window) },
		Minute: func(at int64) int64 { return nextOnClock(at, time.Minute, zone) },
		Hour:   func(at int64) int64 { return nextOnClock(at, time.Hour, zone) },
		Day:    func(at int64) int64 { return dayAround(days, at).To },
		Month:  func(at int64) int64 { return monthAround(days, at).To },
	}[by]
}

// wholeBuckets returns the span that holds the buckets which are not cut, and have ended.
func (a *Answers) wholeBuckets(edges []int64, by Bucket, zone *time.Location) calendar.Span {
	last := len(edges) - 1
	whole := calendar.Span{From: edges[0], To: edges[last]}
	end := a.bucketEnd(whole, by, zone)
	if by != Total && end(whole.From-1) != whole.From {
		whole.From = edges[1]
	}
	if end(whole.To-1) != whole.To {
		whole.To = edges[last-1]
	}
	whole.To = min(whole.To, a.options.Now().UnixNano())
	return whole
}

// edges returns the starts of a span's buckets, by the clocks of a zone, and the span's end.
func (a *Answers) edges(span calendar.Span, by Bucket, zone *time.Location) ([]int64, error) {
	next := a.bucketEnd(span, by, zone)
	if next == nil {
		return nil, refuse("%q is not one of window, minute, hour, day, month", by)
	}
	var edges []int64
	for at := span.From; at < span.To; at = next(at) {
		if a.days.WindowStart(at) != at {
			return nil, refuse("in %s a new %s begins at %s, which would cut a window of %s; "+
				"choose longer buckets, or another time zone",
				zone, by, instant.Format(at), config.Duration(a.days.Window))
		}
		edges = append(edges, at)
		if len(edges) > maxBuckets {
			return nil, refuse("the range has more than %d of a %s; choose longer buckets, or a shorter range",
				maxBuckets, by)
		}
	}
	return append(edges, span.To), nil
}

// nextOnClock returns the first instant after at when the zone's clocks show a whole step.
func nextOnClock(at int64, step time.Duration, zone *time.Location) int64 {
	for at++; ; {
		local := time.Unix(0, at).In(zone)
		_, offset := local.Zone()
		next := at + (int64(step)-(at+int64(offset)*int64(time.Second))%int64(step))%int64(step)
		_, change := local.ZoneBounds()
		// Past its table of changes, Go can report an end of the year that has gone by.
		if change.IsZero() || next < change.UnixNano() || change.UnixNano() <= at {
			return next
		}
		at = change.UnixNano()
	}
}

// dayAround goes on to the next day where clocks that were put back show the last one again.
func dayAround(days calendar.Calendar, at int64) calendar.Span {
	day := days.Day(at)
	if span := days.Span(day); at < span.To {
		return span
	}
	return days.Span(day + 1)
}

func monthAround(days calendar.Calendar, at int64) calendar.Span {
	date := days.Day(dayAround(days, at).From).Date()
	return days.Month(date.AddDate(0, 0, 1-date.Day()))
}
