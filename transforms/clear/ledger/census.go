package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/transforms/clear/fifo"
)

// Census counts all current documents, each once, and then the parties.
type Census struct {
	// Bills counts the bills that are owed.
	Bills int64 `json:"bills"`
	// Credits counts the eligible invoices and payments, and negative bills.
	Credits int64 `json:"credits"`
	// Held counts the bills that neither clear nor block.
	Held int64 `json:"held"`
	// Ineligible counts the invoices and payments that are no credit, by status.
	Ineligible NamedCounts `json:"ineligible,omitempty"`
	// Unknown counts the credits whose status is neither eligible nor ineligible, by kind and status.
	Unknown NamedCounts `json:"unknown_statuses,omitempty"`
	// Future counts the documents dated after the day of `--as-of`.
	Future int64 `json:"after_as_of"`
	// Deleted counts the documents that are deleted.
	Deleted int64 `json:"deleted"`
	// Undecided counts the documents that are left out because their positions cannot be compared.
	Undecided int64 `json:"incomparable"`
	// Unkeyed counts the documents that are left out for lack of the `matchOn` column.
	Unkeyed int64 `json:"without_match_column"`

	// Parties counts the parties with a document that counts.
	Parties int64 `json:"parties"`
	// Blocked counts the parties that are blocked.
	Blocked int64 `json:"blocked_parties"`
	// WithoutBills counts the parties that have credits but no bills.
	WithoutBills int64 `json:"parties_without_bills"`
}

// AddParty counts a party, unless none of its documents counts.
func (c *Census) AddParty(s *fifo.Standing) {
	if s.Empty() {
		return
	}
	c.Parties++
	if s.Blocked() {
		c.Blocked++
	} else if len(s.Bills) == 0 {
		c.WithoutBills++
	}
}

// Merge adds another census.
func (c *Census) Merge(other *Census) {
	c.Bills += other.Bills
	c.Credits += other.Credits
	c.Held += other.Held
	c.Ineligible.Merge(other.Ineligible)
	c.Unknown.Merge(other.Unknown)
	c.Future += other.Future
	c.Deleted += other.Deleted
	c.Undecided += other.Undecided
	c.Unkeyed += other.Unkeyed
	c.Parties += other.Parties
	c.Blocked += other.Blocked
	c.WithoutBills += other.WithoutBills
}

// CheckStatuses refuses results that rest on a guess at whether a credit counts.
func (c *Census) CheckStatuses() error {
	if len(c.Unknown) == 0 {
		return nil
	}
	const mostNamed = 20
	statuses := slices.Sorted(maps.Keys(c.Unknown))
	var named []string
	for _, status := range statuses[:min(len(statuses), mostNamed)] {
		named = append(named, fmt.Sprintf("%s (%d)", status, c.Unknown[status]))
	}
	return fmt.Errorf("it is not known whether these statuses count as paid: %s; list each under "+
		"settlement.ineligible, or under settlement.eligible with all the others that count",
		strings.Join(named, ", "))
}

// NamedCounts counts by names that come from the data, so it bounds how many it keeps apart.
type NamedCounts map[string]int64

// Add adds to a name's count.
func (c *NamedCounts) Add(name string, n int64) {
	const mostNames = 1000
	if *c == nil {
		*c = NamedCounts{}
	}
	if _, known := (*c)[name]; !known && len(*c) >= mostNames {
		name = "(others)"
	}
	(*c)[strings.Clone(name)] += n // the name may be part of a large block
}

// Merge adds other counts.
func (c *NamedCounts) Merge(other NamedCounts) {
	for name, n := range other {
		c.Add(name, n)
	}
}

// Total returns the sum of the counts.
func (c NamedCounts) Total() (total int64) {
	for _, n := range c {
		total += n
	}
	return total
}
