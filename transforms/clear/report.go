package clear

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/io/blob"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/intake"
)

// Changes says what became of the changes read. A row is one change for each document in it.
type Changes struct {
	Read     int64 `json:"read"`
	Applied  int64 `json:"applied"`
	Stale    int64 `json:"stale"`
	Conflict int64 `json:"conflict"`
	Skipped  int64 `json:"skipped"`
	Rejected int64 `json:"rejected"`
	// SkippedAs says what the skipped records were.
	SkippedAs map[string]int64 `json:"skipped_as,omitempty"`
}

// Disposed equals Read unless a change was lost.
func (c *Changes) Disposed() int64 { return c.Applied + c.Stale + c.Conflict + c.Skipped + c.Rejected }

// Census counts all current documents, each once, and then the parties.
type Census struct {
	Bills      int64            `json:"bills"`
	Credits    int64            `json:"credits"`
	Held       int64            `json:"held"`
	Ineligible map[string]int64 `json:"ineligible,omitempty"` // by status
	// Unknown counts the credits whose status is neither eligible nor ineligible, by kind and status.
	Unknown   map[string]int64 `json:"unknown_statuses,omitempty"`
	Future    int64            `json:"after_as_of"`
	Deleted   int64            `json:"deleted"`
	Undecided int64            `json:"incomparable"`
	Unkeyed   int64            `json:"without_match_column"`

	Parties      int64 `json:"parties"`
	Blocked      int64 `json:"blocked_parties"`
	WithoutBills int64 `json:"parties_without_bills"`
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
		"settlement.ineligible, or under settlement.eligible with all the others that count", strings.Join(named, ", "))
}

// Effect is what differs from before.
type Effect struct {
	Applications   int64 `json:"entries_applied"`
	Reversals      int64 `json:"entries_reversed"`
	PartiesChanged int64 `json:"parties_changed"`
	NewlyBlocked   int64 `json:"newly_blocked"`
	Unblocked      int64 `json:"unblocked"`
}

// Report is what one piece of work tells the program that launched the job.
type Report struct {
	Changes Changes
	Census  Census
	Effect  Effect
	// Found has the files read and written, and the reasons for rejects.
	Found *tally.Report
	// Layers make up an index, if Terms.Indexes.
	Layers []Layer
	// Restated has the files that repeat a row which their path had before.
	Restated map[document.Source]bool
	Coverage intake.Coverage
	// Leftovers counts the documents that only an earlier mapping made of Terms.Remapped.
	Leftovers     int64
	FirstLeftover string
}

// NewReport returns an empty report.
func NewReport() *Report {
	return &Report{Found: tally.NewReport(""), Restated: map[document.Source]bool{}, Coverage: intake.Coverage{}}
}

// count bounds the names, which come from the data.
func count(counts *map[string]int64, name string, n int64) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	if _, known := (*counts)[name]; !known && len(*counts) >= 1000 {
		name = "(others)"
	}
	(*counts)[strings.Clone(name)] += n
}

// Merge adds another report.
func (r *Report) Merge(other *Report) {
	c := &r.Changes
	d := &r.Census
	e := &r.Effect
	oc := &other.Changes
	od := &other.Census
	oe := &other.Effect
	for total, n := range map[*int64]int64{
		&c.Read: oc.Read, &c.Applied: oc.Applied, &c.Stale: oc.Stale, &c.Conflict: oc.Conflict, &c.Skipped: oc.Skipped, &c.Rejected: oc.Rejected,
		&d.Bills: od.Bills, &d.Credits: od.Credits, &d.Held: od.Held, &d.Future: od.Future, &d.Deleted: od.Deleted, &d.Undecided: od.Undecided,
		&d.Unkeyed: od.Unkeyed, &d.Parties: od.Parties, &d.Blocked: od.Blocked, &d.WithoutBills: od.WithoutBills,
		&e.Applications: oe.Applications, &e.Reversals: oe.Reversals, &e.PartiesChanged: oe.PartiesChanged,
		&e.NewlyBlocked: oe.NewlyBlocked, &e.Unblocked: oe.Unblocked,
	} {
		*total += n
	}
	for name, n := range oc.SkippedAs {
		count(&c.SkippedAs, name, n)
	}
	for status, n := range od.Ineligible {
		count(&d.Ineligible, status, n)
	}
	for status, n := range od.Unknown {
		count(&d.Unknown, status, n)
	}
	maps.Copy(r.Restated, other.Restated)
	r.Coverage.Merge(other.Coverage)
	r.addLeftovers(other.Leftovers, other.FirstLeftover)
	r.Found.Merge(other.Found)
	r.Layers = append(r.Layers, other.Layers...)
}

func (r *Report) addLeftovers(n int64, first string) {
	if n > 0 && (r.Leftovers == 0 || first < r.FirstLeftover) {
		r.FirstLeftover = first
	}
	r.Leftovers += n
}

const reportExtension = ".settled"

// save stores the report in place of any that an earlier attempt at the same work left.
func (r *Report) save(j *job.Job, work string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return blob.At(j.Reports).Put(blob.Join(j.Reports, work+reportExtension), text)
}

// Collect adds the job's reports to r, and removes them.
func (r *Report) Collect(j *job.Job) error {
	entries, err := blob.At(j.Reports).List(j.Reports)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Path, reportExtension) {
			continue
		}
		other := NewReport()
		text, err := blob.ReadFile(entry.Path)
		if err == nil {
			err = errors.Join(json.Unmarshal(text, other), blob.At(entry.Path).Remove(entry.Path))
		}
		if err != nil {
			return fmt.Errorf("reading the report %s: %w", entry.Path, err)
		}
		r.Merge(other)
	}
	return err
}
