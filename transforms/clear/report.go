package clear

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"tallyline/io/blob"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/ledger"
	"tallyline/transforms/clear/mapping"
)

// Report is what the steps tell the program that launched the job.
type Report struct {
	Changes Changes
	Census  ledger.Census
	Effect  Effect
	// Found has the files read and written, and the reasons for rejects.
	Found *tally.Report
	// Layers make up a new index, if the terms ask for one.
	Layers []diskindex.Layer
	// Restated has the files that repeat a row which their path had before.
	Restated map[document.Source]bool
	Coverage mapping.Coverage
	// Leftovers has the documents that the run's files made only under an earlier mapping, and
	// Untraced those that are new although their file is document.File.Untraced.
	Leftovers, Untraced DocumentCount
}

// Changes says what became of the changes read. A row is one change for each document in it.
type Changes struct {
	// Read counts the documents and changes read. It is the sum of the next five.
	Read int64 `json:"read"`
	// Applied counts those that are now their document's current version.
	Applied int64 `json:"applied"`
	// Stale counts those at or below a position already applied.
	Stale int64 `json:"stale"`
	// Conflict counts those that differ from a change that is no earlier.
	Conflict int64 `json:"conflict"`
	// Skipped counts the records that are about no document.
	Skipped int64 `json:"skipped"`
	// Rejected counts those that are listed in `rejects`.
	Rejected int64 `json:"rejected"`
	// SkippedAs counts the skipped records by what they were.
	SkippedAs ledger.NamedCounts `json:"skipped_as,omitempty"`
}

// Disposed equals Read unless a change was lost.
func (c *Changes) Disposed() int64 { return c.Applied + c.Stale + c.Conflict + c.Skipped + c.Rejected }

func (c *Changes) merge(other *Changes) {
	c.Read += other.Read
	c.Applied += other.Applied
	c.Stale += other.Stale
	c.Conflict += other.Conflict
	c.Skipped += other.Skipped
	c.Rejected += other.Rejected
	c.SkippedAs.Merge(other.SkippedAs)
}

// Effect is how the results differ from before.
type Effect struct {
	// Applications counts the entries that apply an allocation.
	Applications int64 `json:"entries_applied"`
	// Reversals counts the entries that reverse one.
	Reversals int64 `json:"entries_reversed"`
	// PartiesChanged counts the parties whose results differ from before.
	PartiesChanged int64 `json:"parties_changed"`
	// NewlyBlocked counts the parties that are blocked now and were not.
	NewlyBlocked int64 `json:"newly_blocked"`
	// Unblocked counts the parties that were blocked and no longer are.
	Unblocked int64 `json:"unblocked"`
}

func (e *Effect) merge(other *Effect) {
	e.Applications += other.Applications
	e.Reversals += other.Reversals
	e.PartiesChanged += other.PartiesChanged
	e.NewlyBlocked += other.NewlyBlocked
	e.Unblocked += other.Unblocked
}

// DocumentCount counts some documents, and names one.
type DocumentCount struct {
	Count int64
	First string // by name
}

func (c *DocumentCount) merge(other DocumentCount) {
	if other.Count > 0 && (c.Count == 0 || other.First < c.First) {
		c.First = other.First
	}
	c.Count += other.Count
}

// NewReport returns an empty report.
func NewReport() *Report {
	return &Report{Found: tally.NewReport(""), Restated: map[document.Source]bool{}, Coverage: mapping.Coverage{}}
}

// Merge adds another report.
func (r *Report) Merge(other *Report) {
	r.Changes.merge(&other.Changes)
	r.Census.Merge(&other.Census)
	r.Effect.merge(&other.Effect)
	r.Found.Merge(other.Found)
	r.Layers = append(r.Layers, other.Layers...)
	maps.Copy(r.Restated, other.Restated)
	r.Coverage.Merge(other.Coverage)
	r.Leftovers.merge(other.Leftovers)
	r.Untraced.merge(other.Untraced)
}

const reportExtension = ".settled"

// save stores the report in place of any that an earlier attempt at the same work left.
func (r *Report) save(j *job.Job, name string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return blob.At(j.Reports).Put(blob.Join(j.Reports, name+reportExtension), text)
}

// Collect adds the reports that a job's steps have saved to r, and removes them.
func (r *Report) Collect(j *job.Job) error {
	entries, err := blob.At(j.Reports).List(j.Reports)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Path, reportExtension) {
			continue
		}
		saved := NewReport()
		if err := readJSON(entry.Path, saved); err != nil {
			return fmt.Errorf("reading the report %s: %w", entry.Path, err)
		}
		if err := blob.At(entry.Path).Remove(entry.Path); err != nil {
			return err
		}
		r.Merge(saved)
	}
	return nil
}

func readJSON[T any](path string, into *T) error {
	text, err := blob.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
