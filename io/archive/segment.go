package archive

import (
	"fmt"
	"time"
)

// Segment is the messages of one flush. Times are arrival times, in Unix nanoseconds.
type Segment struct {
	Number int64 `json:"number"` // from 1
	// The archive was complete up to From before the segment, and is up to Mark with it.
	From int64 `json:"from"`
	Mark int64 `json:"complete_through"`
	// Since is the archive's first real mark, or zero.
	Since int64 `json:"since"`
	// Newest is not before Mark, nor any message of this or an earlier segment.
	Newest   int64 `json:"newest"`
	Messages int64 `json:"messages"`
	Size     int64 `json:"size"` // of its Avro blocks
	// Checksum is the CRC-32 of those, or zero if it is not known.
	Checksum uint32 `json:"crc,omitempty"`
}

// next returns the number and times of the segment after s, whose last message was published at a time.
// The mark rises by at least a millisecond, which orders ticks.
func (s Segment) next(mark, published int64) Segment {
	next := Segment{Number: s.Number + 1, From: s.Mark, Since: s.Since}
	next.Mark = max(mark-mark%int64(time.Millisecond), s.Mark+int64(time.Millisecond))
	if next.Since == 0 && Marked(next.Mark) {
		next.Since = next.Mark
	}
	next.Newest = max(s.Newest, next.Mark, published)
	return next
}

// Stamp tells apart two segments with one number. An archive that is restored from a copy uses numbers again.
func (s Segment) Stamp() string {
	return fmt.Sprint(s.Mark, " ", s.Newest, " ", s.Messages, " ", s.Size)
}

// earliestMark is below every real mark. Until a new archive has one, its marks count up from zero.
var earliestMark = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// Marked reports whether a mark says that the archive is complete up to any time at all.
func Marked(mark int64) bool { return mark >= earliestMark }
