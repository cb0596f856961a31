package settle

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear"
	"tallyline/transforms/clear/ledger"
)

// opening is the run with which each call of settle begins. It has its own copy of the options and
// terms, to which it adds what only concerns its files.
type opening struct {
	run     *run.Run
	options Options
	terms   ledger.Terms
	last    lastRun
	index   *indexCache

	stored pipelines.StoredLedger
	// resumes says that a change stream can go on from what the last run left, so nothing is cleared now.
	resumes bool
	// behind has the parties that the change stream must then bring from terms.Cleared to terms.AsOf.
	behind map[string]bool
}

func (o *opening) settle(ctx context.Context) (*Summary, error) {
	report, err := o.compute(ctx)
	if err != nil {
		return nil, o.fail(ctx, err, nil, nil)
	}
	summary := summarise(o.run, o.terms.AsOf, report, tables.Published)
	outputs := report.Found.Outputs
	// Each run lists the problems of stored documents anew, as if they were a file that it read.
	id := o.run.Row.RunID
	read := o.run.Sources(o.options.Input)
	sources := append(slices.Clip(read), tables.Source{RunID: id, Source: clear.StoredDocuments, Digest: id})
	if o.resumes {
		summary.Behind = len(o.behind)
		return summary, o.run.Publish(ctx, tables.Published, outputs, &tables.Catalog{Sources: sources})
	}

	summary.Census = &report.Census
	if err := o.check(summary, report); err != nil {
		summary.State = tables.Failed
		isResult := func(output tally.Output) bool { return output.Table != tables.RejectRows.Name }
		return summary, o.fail(ctx, err, slices.DeleteFunc(outputs, isResult), sources)
	}
	if err := o.showEntries(outputs); err != nil {
		return nil, err
	}
	if o.options.DryRun {
		summary.State = DryRun
		return summary, nil
	}
	if err := o.publish(ctx, report, read, sources); err != nil {
		return nil, err
	}
	return summary, nil
}

// compute runs the pipeline over the whole ledger, unless the run resumes.
func (o *opening) compute(ctx context.Context) (*clear.Report, error) {
	if err := o.prepare(ctx); err != nil {
		return nil, err
	}
	j := &o.run.Job
	var err error
	if o.resumes {
		err = clear.ListProblems(j, &o.terms, o.index.open)
		if len(o.behind) > 0 { // the run records the day that all parties have reached
			o.terms.AsOf = o.terms.Cleared
		}
	} else {
		o.terms.WritesIndex = !o.options.DryRun
		o.terms.Horizon = o.terms.AsOf
		err = o.run.Runner.Run(ctx, j.RunID, pipelines.SettleFiles(*j, o.terms.Pack(), o.options.Files, o.stored))
	}
	if err != nil {
		return nil, err
	}
	report := clear.NewReport()
	return report, report.Collect(j)
}

// prepare adds any statements to the files, describes those in the terms, and finds the stored ledger.
func (o *opening) prepare(ctx context.Context) error {
	if o.options.Statements && len(o.run.Before.Runs) == 0 {
		return errNoStatements
	}
	hasLedger := o.last.RunID != ""
	if !hasLedger && !o.options.Statements { // the warehouse may not be readable yet
		return describeFiles(&o.terms, &o.options, o.run.Before, &o.run.Row, nil)
	}
	reader, err := o.run.Warehouse.Read(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	if o.options.Statements {
		bills, err := writeStatementBills(ctx, reader, o.run.Job.Scratch)
		if err != nil {
			return err
		}
		o.options.Files = append(slices.Clip(o.options.Files), bills)
	}
	var ranks map[string]int64
	if hasLedger && len(o.options.Files) > 0 {
		if ranks, err = readRanks(ctx, reader); err != nil {
			return err
		}
	}
	if err := describeFiles(&o.terms, &o.options, o.run.Before, &o.run.Row, ranks); err != nil || !hasLedger {
		return err
	}
	return o.findLedger(ctx, reader)
}

// findLedger takes the last run's index if it can, and else exports the ledger.
func (o *opening) findLedger(ctx context.Context, reader warehouse.Reader) (err error) {
	scratch := o.run.Job.Scratch
	// Withdrawing a version may bring back one that it superseded, which an index does not have.
	if !o.options.Rebuild && len(o.terms.Remapped) == 0 {
		if err := o.index.inherit(ctx, reader, scratch, &o.terms, o.run.Before, o.last); err != nil {
			return err
		}
	}
	index := o.index.open
	onlyFollows := o.options.Subscription != "" && len(o.options.Files) == 0
	switch {
	case index != nil && onlyFollows && o.terms.Cleared <= o.terms.AsOf && !index.Crowded():
		o.resumes = true
		o.behind, err = partiesBehind(ctx, reader, index, &o.terms)
		return err
	case index != nil && o.run.Shared == "": // else the workers may not see its folder
		o.stored.Index = index
		return nil
	}
	if o.stored.Versions, err = ledger.Versions.Export(ctx, reader, scratch); err != nil {
		return err
	}
	o.stored.Standings, err = ledger.Standings.Export(ctx, reader, scratch)
	return err
}

// check returns the first reason not to publish.
func (o *opening) check(summary *Summary, report *clear.Report) error {
	var unmatched error
	// What a stream has taken in under the same terms must not keep it from starting again.
	if o.last.digest != o.run.Row.ConfigDigest || len(o.options.Files) > 0 {
		unmatched = checkMatchOn(&report.Census, o.terms.MatchOn, o.options.MaxRejectRate)
	}
	return cmp.Or(
		checkChanges(summary, o.options.Input),
		unmatched,
		report.Census.CheckStatuses(),
		report.Coverage.Check(),
		checkUntraced(report.Untraced),
		checkLeftovers(report.Leftovers, o.options.Leftovers),
	)
}

// fail records the run with its rejects, unless it is a dry run or another is to follow.
func (o *opening) fail(ctx context.Context, cause error, rejects []tally.Output, sources []tables.Source) error {
	cause = o.index.orReopen(cause)
	if o.options.DryRun || errors.Is(cause, errReopen) {
		return cause
	}
	return o.run.Fail(ctx, cause, rejects, &tables.Catalog{Sources: sources})
}

func (o *opening) showEntries(outputs []tally.Output) error {
	for _, output := range outputs {
		if output.Table != tables.EntryRows.Name || o.options.Entries == nil {
			continue
		}
		if err := rowfile.Each(output.Path, o.options.Entries); err != nil {
			return err
		}
	}
	return nil
}

// publish takes the sources of the files that were read, and then all of the run's sources.
func (o *opening) publish(ctx context.Context, report *clear.Report, read, sources []tables.Source) error {
	j := &o.run.Job
	replaced := replacedReadings(o.run.Before, read, report.Restated)
	keptRejects, keptSources, err := keepRejects(ctx, o.run.Warehouse, j, replaced)
	if err != nil {
		return err
	}
	ranks, err := writeRanks(j, o.terms.Files, read)
	if err != nil {
		return err
	}
	// If publishing then fails, the next run finds the index ahead of the warehouse, and builds another.
	if err := o.index.replace(&o.terms, j.RunID, report.Layers); err != nil {
		return err
	}
	outputs := slices.Concat(report.Found.Outputs, keptRejects, ranks)
	return o.run.Publish(ctx, tables.Published, outputs, &tables.Catalog{Sources: append(sources, keptSources...)})
}
