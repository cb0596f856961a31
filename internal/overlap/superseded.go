package overlap

import (
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
)

// announceSuperseded names each new file that loses days to a delivery which seems older: one that
// an earlier run read, or that comes before it by path. Nothing else would show that it is ignored.
func announceSuperseded(past *history, outlines []outline, winners map[calendar.Day]*delivery) {
	byRank := func(a, b *delivery) int { return a.compare(b.rank) }
	for _, o := range outlines {
		if past.hasRead(o.content) {
			continue
		}
		lost := map[*delivery][]string{}
		for _, day := range o.days {
			if winner := winners[day]; !winner.has(o.absolute) && seemsOlder(past, winner, &o) {
				lost[winner] = append(lost[winner], day.String())
			}
		}
		for _, winner := range slices.SortedFunc(maps.Keys(lost), byRank) {
			notice.Printf("%s is superseded on %s by %s, which reaches %s. The delivery that reaches the latest "+
				"time counts, and then the last by path. To count this one, remove the other and pass --replace.",
				o.file.Path, claims.Listed(lost[winner], 3), winner.path, instant.Format(winner.latest.Nanos()))
		}
	}
}

// seemsOlder is false for a delivery that the run was not given, which has a notice of its own.
func seemsOlder(past *history, winner *delivery, loser *outline) bool {
	for _, part := range winner.parts {
		if past.hasRead(part.content) || part.absolute < loser.absolute {
			return true
		}
	}
	return false
}
