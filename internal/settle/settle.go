// Package settle clears bills against invoices and payments, from files or from a change stream.
package settle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"
	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear"
)

func wholeLedger(j job.Job, terms clear.PackedTerms, inputs []files.File, stored storedLedger) *beam.Pipeline {
	return pipelines.Settlement(j, terms, func(s beam.Scope) (versions, parties beam.PCollection) {
		if stored.index != nil {
			versions, parties = clear.Recall(s, j, terms, stored.index)
		} else {
			versions = clear.Load(s, j, terms, "versions", stored.versions)
			parties = clear.Load(s, j, terms, "standings", stored.standings)
		}
		return beam.Flatten(s, clear.Files(s, j, terms, inputs), versions), parties
	})
}

// SettleOptions say what a settle run reads.
type Options struct {
	run.Input
	// Statements takes closed statement lines as bills.
	Statements bool
	// AsOf is the last day whose documents count. If it is zero, that is today.
	AsOf calendar.Day
	// SnapshotAt ranks the files' rows that have no position. If it is zero, that is when each file was first read.
	SnapshotAt time.Time
	DryRun     bool
	// Rebuild reads all documents and results from the warehouse, even if it has an index.
	Rebuild bool
	// Leftovers is DeleteLeftovers, KeepLeftovers or empty.
	Leftovers string
	// Entries, if set, is shown the entries that the files lead to, before they are published.
	Entries func([]tables.Entry) error

	// Subscription, if set, is followed once the files are settled, until the context ends.
	Subscription, Archive string
	// SkipTo lets a change stream pass segments before this one that the archive no longer has.
	SkipTo int64
	// Watch is told the summary of the files, and then that of the subscription a few times a second.
	Watch func(*Summary)
}

// SettleSummary says what a settle run did.
type Summary struct {
	RunID string `json:"run_id"`
	State string `json:"state"`
	AsOf  string `json:"as_of"`
	Files int    `json:"files"`
	clear.Changes
	*clear.Census // of the whole ledger; a run that did not read that has none
	clear.Effect
	// Leftovers counts the documents that only an earlier mapping made of the files.
	Leftovers int64 `json:"leftovers,omitempty"`
	// Behind counts the parties that a change stream has yet to clear as of its day.
	Behind  int          `json:"parties_behind,omitempty"`
	Reasons []run.Reason `json:"reasons,omitempty"`
	// Opening is the run with which a change stream began.
	Opening *Summary `json:"opening,omitempty"`
}

// DryRun is the state of a run that was not meant to publish.
const DryRun = "dry-run"

// EarlierAsOfError refuses to undo what a run has cleared as of a later day.
type EarlierAsOfError struct{ Wanted, Last, Earliest calendar.Day }

func (e *EarlierAsOfError) Error() string {
	return fmt.Sprintf("the warehouse is settled as of %s, and cannot go back to %s; add --dry-run to look at that day, or give an --as-of from %s on",
		e.Last, e.Wanted, e.Earliest)
}

// Run clears bills. It publishes all that files lead to or nothing, and likewise each tick of a
// change stream. A run that read its files has a summary even if it fails.
func Run(ctx context.Context, s run.Setup, o Options) (summary *Summary, err error) {
	if o.Subscription != "" {
		if err := pubsub.Await(ctx, o.Subscription); err != nil {
			return nil, err
		}
	}
	if o.Watch == nil {
		o.Watch = func(*Summary) {}
	}
	for err = errReopen; errors.Is(err, errReopen); {
		err = s.WithRun(ctx, tables.Settle, func(r *run.Run) (err error) {
			summary, err = (&settling{Run: r}).settleAndFollow(ctx, &o)
			return err
		})
	}
	return summary, err
}

// errReopen ends a run that another must follow.
var errReopen = errors.New("the day is over, or the ledger's index must be built again")

// settling is a run of settle.
type settling struct {
	*run.Run
	terms *clear.Terms
	// index, if there is one, has all of the warehouse's documents. An inherited one is the work of an earlier run.
	index     *clear.Index
	inherited bool
	// behind has the parties that a change stream must bring from terms.Cleared to terms.AsOf.
	behind map[string]bool
}

// settleAndFollow takes out of the options what a run after it must not do again.
func (r *settling) settleAndFollow(ctx context.Context, o *Options) (*Summary, error) {
	today := r.Config.Calendar().Day(r.Job.Now)
	last := lastSettlement(r.Run)
	r.terms = &clear.Terms{
		Settlement: r.Config.Settlement.WithDefaults(), Zone: r.Config.Timezone, CSV: r.Config.Input.CSV,
		AsOf: cmp.Or(o.AsOf, today), Cleared: last.cleared, Opening: r.Row.RunID,
	}
	if r.terms.AsOf < min(last.asOf, today) && !o.DryRun {
		return nil, &EarlierAsOfError{r.terms.AsOf, last.asOf, min(last.asOf, today)}
	}
	r.Row.ConfigDigest = r.terms.Digest()
	settings, err := json.Marshal(r.terms.Settlement)
	if err != nil {
		return nil, err
	}
	r.Row.Config = string(settings)
	r.terms.Mapping = mappingOf(r.Row.ConfigDigest, r.Before.Runs)
	defer r.closeIndex()
	opening, err := r.open(ctx, *o, last)
	if err != nil || o.Subscription == "" {
		return opening, err
	}
	o.Files = nil
	o.Statements = false
	o.Rebuild = false
	o.Watch(opening)
	summary, err := r.follow(ctx, *o)
	if summary != nil {
		summary.Opening = opening
	}
	return summary, err
}

// open clears the whole ledger, unless a change stream can go on from what the last run left.
func (r *settling) open(ctx context.Context, o Options, last settled) (*Summary, error) {
	report := clear.NewReport()
	fail := func(cause error, outputs []tally.Output, sources []tables.Source) error {
		cause = r.orReopen(cause)
		if o.DryRun || errors.Is(cause, errReopen) {
			return cause
		}
		return r.Fail(ctx, cause, outputs, &tables.Catalog{Sources: sources})
	}
	terms := *r.terms
	stored, err := r.prepareSettlement(ctx, &terms, &o, last)
	switch {
	case err != nil:
	case r.resumes(&o):
		err = r.index.ListProblems(&r.Job, &terms)
		if len(r.behind) > 0 {
			terms.AsOf = terms.Cleared
		}
	default:
		terms.Indexes = !o.DryRun
		terms.Horizon = terms.AsOf
		err = r.Runner.Run(ctx, r.Job.RunID, wholeLedger(r.Job, terms.Pack(), o.Files, stored))
	}
	if err == nil {
		err = report.Collect(&r.Job)
	}
	if err != nil {
		return nil, fail(err, nil, nil)
	}
	summary := summariseSettlement(r.Run, &terms, report, tables.Published)
	outputs := report.Found.Outputs
	sources := append(r.Sources(o.Input), tables.Source{RunID: r.Row.RunID, Source: clear.StoredDocuments, Digest: r.Row.RunID})
	if r.resumes(&o) {
		summary.Behind = len(r.behind)
		return summary, r.Publish(ctx, tables.Published, outputs, &tables.Catalog{Sources: sources})
	}
	summary.Census = &report.Census
	summary.Leftovers = report.Leftovers
	if err := cmp.Or(vetSettlement(summary, &terms, o.Input, last.digest != r.Row.ConfigDigest), report.Coverage.Check(), checkLeftovers(report, o.Leftovers)); err != nil {
		summary.State = tables.Failed
		return summary, fail(err, slices.DeleteFunc(outputs, func(output tally.Output) bool { return output.Table != tables.RejectRows.Name }), sources)
	}
	for _, output := range outputs {
		if output.Table == tables.EntryRows.Name && o.Entries != nil {
			if err := rowfile.Each(output.Path, o.Entries); err != nil {
				return nil, err
			}
		}
	}
	if o.DryRun {
		summary.State = DryRun
		return summary, nil
	}
	replaced := replacedReadings(r.Before, sources[:len(o.Files)], report.Restated)
	keptRejects, keptSources, err := keepRejects(ctx, r.Warehouse, &r.Job, replaced)
	if err != nil {
		return nil, err
	}
	outputs = append(outputs, keptRejects...)
	sources = append(sources, keptSources...)
	ranks, err := writeRanks(r.Run, &terms, sources[:len(o.Files)])
	if err == nil {
		err = r.replaceIndex(&terms, report)
	}
	if err == nil {
		err = r.Publish(ctx, tables.Published, append(outputs, ranks...), &tables.Catalog{Sources: sources})
	}
	if err != nil {
		return nil, err
	}
	return summary, nil
}

// summariseSettlement also fills in the run's row.
func summariseSettlement(r *run.Run, terms *clear.Terms, report *clear.Report, state string) *Summary {
	c := report.Changes
	r.Report = report.Found
	common := r.Summarise(tally.Counts{Read: c.Read, Counted: c.Applied, Duplicate: c.Stale, Conflict: c.Conflict, Unmatched: c.Skipped, Rejected: c.Rejected},
		calendar.Span{To: terms.AsOf.Date().UnixNano()})
	return &Summary{
		RunID: r.Row.RunID, State: state, AsOf: terms.AsOf.String(), Files: common.Files, Changes: c, Effect: report.Effect, Reasons: common.Reasons,
	}
}

func checkLeftovers(report *clear.Report, choice string) error {
	if report.Leftovers == 0 || choice == DeleteLeftovers {
		return nil
	}
	return fmt.Errorf("%d documents come only from an earlier reading of these files under another mapping, "+
		"such as %s, so nothing was settled; add --leftovers delete if the files now give them other ids, "+
		"or --leftovers keep if they are documents of their own", report.Leftovers, report.FirstLeftover)
}

func vetSettlement(s *Summary, terms *clear.Terms, in run.Input, newTerms bool) error {
	keyed := s.Bills + s.Credits + s.Held + s.Future
	for _, n := range s.Ineligible {
		keyed += n
	}
	switch {
	case s.Read != s.Disposed() || s.Files != len(in.Files):
		return fmt.Errorf("internal error: %d changes were read from %d of %d files, but %d were accounted for", s.Read, s.Files, len(in.Files), s.Disposed())
	case float64(s.Rejected) > in.MaxRejectRate*float64(s.Read):
		return fmt.Errorf("%d of %d records were rejected, more than --max-reject-rate %g allows, so nothing was settled; for example %s",
			s.Rejected, s.Read, in.MaxRejectRate, s.Reasons[0].Example)
	// What a stream has taken under the same terms must not keep it from starting again.
	case (newTerms || len(in.Files) > 0) && float64(s.Unkeyed) > in.MaxRejectRate*float64(s.Unkeyed+keyed):
		return fmt.Errorf("%d of %d documents have no %s, more than --max-reject-rate %g allows, so nothing was settled; check settlement.matchOn",
			s.Unkeyed, s.Unkeyed+keyed, terms.MatchOn, in.MaxRejectRate)
	}
	return s.CheckStatuses()
}
