package claims

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Covered is a meter's windows, by the digest of the fast rules under which they were computed.
type Covered map[string]calendar.Spans

// All returns the windows under any rules.
func (c Covered) All() calendar.Spans {
	return calendar.Union(slices.Concat(slices.Collect(maps.Values(c))...)...)
}

// take moves some windows under the given rules.
func (c Covered) take(rules string, windows calendar.Spans) {
	for other, had := range c {
		c[other] = had.Without(windows)
	}
	c[rules] = calendar.Union(slices.Concat(windows, c[rules])...)
}

// Streamed returns what streams cover, by meter. A later stream's rules replace an earlier one's.
func Streamed(all []tables.Claim) map[string]Covered {
	claims := slices.DeleteFunc(slices.Clone(all), func(claim tables.Claim) bool {
		return claim.Kind != tables.Stream
	})
	slices.SortStableFunc(claims, func(a, b tables.Claim) int {
		return cmp.Or(
			cmp.Compare(a.Meter, b.Meter),
			cmp.Compare(a.Revision, b.Revision),
			cmp.Compare(a.FastRules, b.FastRules),
		)
	})
	coverage := map[string]Covered{}
	// A long stream has many claims. Those in a row with the same rules are taken in one step.
	for len(claims) > 0 {
		first := claims[0]
		end := 1
		for end < len(claims) && claims[end].Meter == first.Meter && claims[end].FastRules == first.FastRules {
			end++
		}
		if coverage[first.Meter] == nil {
			coverage[first.Meter] = Covered{}
		}
		coverage[first.Meter].take(first.FastRules, windowsOf(claims[:end]))
		claims = claims[end:]
	}
	return coverage
}
