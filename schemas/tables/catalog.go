package tables

// Catalog holds the rows that record runs.
type Catalog struct {
	Runs        []Run
	Sources     []Source
	DaySources  []DaySource
	Claims      []Claim
	Progress    []Progress
	DraftClaims []Claim
	Alerts      []Alert
	Closings    []Closing
	Limits      []Limit
}

// Failed reports whether the catalog records a run that publishes no numbers.
func (c *Catalog) Failed() bool { return len(c.Runs) > 0 && c.Runs[0].State == Failed }

// LatestRuns returns the current state of each run, by its id.
func (c *Catalog) LatestRuns() map[string]Run {
	latest := map[string]Run{}
	for _, run := range c.Runs {
		known, ok := latest[run.RunID]
		if !ok || run.Revision > known.Revision || run.Revision == known.Revision && run.FinishedAt != nil {
			latest[run.RunID] = run
		}
	}
	return latest
}
