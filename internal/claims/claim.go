package claims

import (
	"slices"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Cover reports whether the claims, taken together, have every window of a span.
func Cover(claims []tables.Claim, span calendar.Span) bool {
	return len(calendar.Union(span).Without(windowsOf(claims))) == 0
}

func windowsOf(claims []tables.Claim) calendar.Spans {
	spans := make([]calendar.Span, len(claims))
	for i := range claims {
		spans[i] = claims[i].Span()
	}
	return calendar.Union(spans...)
}

func withSpan(claim tables.Claim, span calendar.Span) tables.Claim {
	claim.From = tables.MicrosOf(span.From)
	claim.To = tables.MicrosOf(span.To)
	return claim
}

func overlaps(a, b calendar.Span) bool { return !a.Intersect(b).Empty() }

func overlapsAny(spans calendar.Spans, span calendar.Span) bool {
	return slices.ContainsFunc(spans, func(other calendar.Span) bool { return overlaps(other, span) })
}

// setAwaited makes a claim stale until a backfill is given the files with these digests, if any.
func setAwaited(claim *tables.Claim, digests []string) {
	claim.Awaits = strings.Join(SortedOnce(digests), ",")
	claim.Stale = len(digests) > 0
}
