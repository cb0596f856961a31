package tally

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Comparison is what a reconcile found.
type Comparison struct {
	// Compared counts the rows compared, one for each series and window.
	Compared int64 `json:"compared"`
	// Causes counts the rows that differ, by cause.
	Causes map[string]int64 `json:"causes"`
	// Findings lists all differences that raise an alarm.
	Findings []Difference `json:"findings"`
	// Explained lists the ten worst of the other differences, with the same keys.
	Explained []Difference `json:"worst_explained"`
}

// Difference is a tenant's meter and day on which fast and final numbers differ.
type Difference struct {
	// ID stays the same in each reconcile, until the difference becomes unexplained or explained.
	ID string `json:"id"`
	// Meter is the meter's slug.
	Meter string `json:"meter"`
	// TenantID is the tenant.
	TenantID string `json:"tenant_id"`
	// Unit is empty unless the meter reads the quantity.
	Unit string `json:"unit"`
	// Day is the billing day.
	Day string `json:"day"`
	// Rows counts the differing rows by cause.
	Rows map[string]int64 `json:"rows"`
	// Unexplained counts the rows that differ without a cause.
	Unexplained int64 `json:"unexplained"`
	// FastEvents counts the events behind the fast values.
	FastEvents int64 `json:"fast_events"`
	// FinalEvents counts the events behind the final values.
	FinalEvents int64 `json:"final_events"`
	// DifferingEvents counts the events that the differences concern.
	DifferingEvents int64 `json:"differing_events"`
}

const keptExplained = 10

// Note takes one difference, and returns its id.
func (c *Comparison) Note(d Difference, alarming bool) string {
	name := fmt.Appendf(nil, "%q %q %q %s %t", d.Meter, d.TenantID, d.Unit, d.Day, d.Unexplained > 0)
	d.ID = fmt.Sprintf("%.12x", sha256.Sum256(name))
	if alarming {
		c.Findings = append(c.Findings, d)
		return d.ID
	}
	c.Explained = append(c.Explained, d)
	if len(c.Explained) > 100*keptExplained {
		c.Explained = worstFirst(c.Explained)[:keptExplained]
	}
	return d.ID
}

// Add adds other to c, and puts the worst differences first.
func (c *Comparison) Add(other *Comparison) {
	c.Compared += other.Compared
	c.Findings = worstFirst(append(c.Findings, other.Findings...))
	c.Explained = worstFirst(append(c.Explained, other.Explained...))
	c.Explained = c.Explained[:min(len(c.Explained), keptExplained)]
	for cause, n := range other.Causes {
		Increase(&c.Causes, cause, n)
	}
}

// Agreeing returns the number of compared rows that do not differ.
func (c *Comparison) Agreeing() int64 {
	agreeing := c.Compared
	for _, n := range c.Causes {
		agreeing -= n
	}
	return agreeing
}

func worstFirst(differences []Difference) []Difference {
	slices.SortFunc(differences, func(a, b Difference) int {
		return cmp.Or(
			cmp.Compare(b.Unexplained, a.Unexplained),
			cmp.Compare(b.DifferingEvents, a.DifferingEvents),
			cmp.Compare(a.ID, b.ID),
		)
	})
	return differences
}
