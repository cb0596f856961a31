package tally

// Comparison is what a reconcile found.
type Comparison struct {
	Compared int64            `json:"compared"` // series and windows
	Causes   map[string]int64 `json:"causes"`   // those that differ, by cause
	Findings []Finding        `json:"findings"`
}

// Finding is a tenant's meter and day that raises an alarm.
type Finding struct {
	Meter       string `json:"meter"`
	TenantID    string `json:"tenant_id"`
	Unit        string `json:"unit"`
	Day         string `json:"day"`
	Unexplained int64  `json:"unexplained"` // series and windows
	FastEvents  int64  `json:"fast_events"`
	FinalEvents int64  `json:"final_events"`
}

// Add adds other to c.
func (c *Comparison) Add(other *Comparison) {
	c.Compared += other.Compared
	c.Findings = append(c.Findings, other.Findings...)
	for cause, n := range other.Causes {
		Increase(&c.Causes, cause, n)
	}
}
