package starter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// What the words of a property's name say of its time.
var (
	ofHandling = words("load", "loaded", "sync", "synced", "ingest", "ingested", "ingestion", "etl",
		"export", "exported", "extracted", "emitted", "imported", "inserted", "fetched", "batch",
		"received", "recorded", "processed", "updated", "modified", "generated", "snapshot",
		"partition", "report", "reported", "fivetran", "airbyte", "sdc")
	ofBilling = words("bill", "billing", "billed", "invoice", "invoiced", "due", "month",
		"subscription", "signup", "expires")
	ofUse = words("occurred", "event", "usage", "used", "charge", "timestamp")
	ofEnd = words("end", "ended", "to", "until")
)

func words(list ...string) *regexp.Regexp {
	return regexp.MustCompile(`\b(` + strings.Join(list, "|") + `)\b`)
}

// timeCandidate is a property that holds times.
type timeCandidate struct {
	name     string
	rank     int // by its name; the lower, the more likely a time of use
	records  int // that have it
	distinct int
	end      int // 1 if it is named as the end of something, which ranks after a start
}

// times returns the properties that hold times, with the likeliest time of use first.
func (s *survey) times() []string {
	var candidates []timeCandidate
	for _, name := range s.names {
		if s.holdsTimes(name) {
			candidates = append(candidates, s.candidate(name))
		}
	}
	slices.SortStableFunc(candidates, compareCandidates)
	names := make([]string, len(candidates))
	for i, candidate := range candidates {
		names[i] = candidate.name
	}
	return names
}

func (s *survey) holdsTimes(name string) bool {
	return s.mostly(name, func(text string) bool {
		if isNumber(text) && !timeNames.MatchString(name) {
			return false
		}
		return isAmbiguousDate(text) || timeError(text) == nil
	})
}

func (s *survey) candidate(name string) timeCandidate {
	spaced := strings.Join(wordsOf(name), " ")
	c := timeCandidate{name: name, records: len(s.values(name)), distinct: len(s.distinct(name))}
	switch {
	case spaced == "occurred at":
		c.rank = 0
	case ofHandling.MatchString(spaced) || ofBilling.MatchString(spaced):
		c.rank = 3
	case ofUse.MatchString(spaced):
		c.rank = 1
	default:
		c.rank = 2
	}
	if ofEnd.MatchString(spaced) {
		c.end = 1
	}
	return c
}

// compareCandidates goes by the names first. Where those say nothing, a time of use varies more
// than that of a load or a period.
func compareCandidates(a, b timeCandidate) int {
	return cmp.Or(
		cmp.Compare(a.rank, b.rank), cmp.Compare(a.end, b.end),
		cmp.Compare(b.records, a.records), cmp.Compare(b.distinct, a.distinct),
	)
}

// otherTimes returns comment lines that offer the candidates that were passed over.
func otherTimes(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	lines := []string{"    # It must be the time of use. The other times are:"}
	for _, name := range names {
		lines = append(lines, "    # occurred_at: "+pathOf(name))
	}
	return lines
}
