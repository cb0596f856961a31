package stream

import (
	"fmt"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/io/archive"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
)

// rewindProgress undoes in the warehouse what a stream did with a clock that was ahead, once the archive has
// been rewound. It moves progress back to its segment's true mark, and returns the claims to cut short.
func rewindProgress(
	before *tables.Catalog, days calendar.Calendar, a *archive.Archive, progress *tables.Progress, revision int64,
) ([]tables.Claim, error) {
	now := time.Now()
	if !archive.Ahead(progress.Through.Nanos(), now) {
		return nil, nil
	}
	if err := refuseFinalAhead(before.Claims, now); err != nil {
		return nil, err
	}
	cursor := a.NewCursor()
	defer cursor.Close()
	segment, _, err := cursor.Read(progress.Segment)
	if err != nil {
		return nil, err
	}
	progress.Through = tables.MicrosOf(segment.Mark)
	covered := tables.MicrosOf(days.ClosedBefore(segment.Mark))
	return cutShort(before, a.ID, covered, revision), nil
}

// refuseFinalAhead fails while final numbers of the future would hide the stream's.
func refuseFinalAhead(all []tables.Claim, now time.Time) error {
	var last tables.Claim
	for _, claim := range claims.Current(tables.Backfill, all).All() {
		if claim.To > last.To {
			last = claim
		}
	}
	if !archive.Ahead(last.To.Nanos(), now) {
		return nil
	}
	return fmt.Errorf("%s ran with a clock that was ahead, and made final numbers up to %s; "+
		"run `tallyline runs revert %[1]s`, and start the stream again", last.RunID, instant.Format(last.To.Nanos()))
}

// cutShort returns a new revision of each claim of an archive's streams that reaches past a time.
func cutShort(before *tables.Catalog, archiveID string, end tables.Micros, revision int64) []tables.Claim {
	streams := map[string]bool{}
	for _, progress := range before.Progress {
		streams[progress.RunID] = progress.Archive == archiveID
	}
	var cut []tables.Claim
	for _, claim := range before.Claims {
		if claim.Kind == tables.Stream && streams[claim.RunID] && claim.To > end {
			claim.To = max(claim.From, end)
			claim.Revision = revision
			cut = append(cut, claim)
		}
	}
	return slices.Compact(cut)
}
