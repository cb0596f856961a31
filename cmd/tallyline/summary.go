package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// meter shows the progress of a run over files, and then its summary.
func (f *pipelineFlags) meter(cmd *cobra.Command, in run.Input, do func() (*run.Summary, error)) error {
	stop := showProgress(cmd.ErrOrStderr(), in.Files)
	summary, err := do()
	stop()
	return f.summarise(cmd, summary, err)
}

// summarise prints the summary, if the run got far enough to have one, and passes its error on.
func (f *pipelineFlags) summarise(cmd *cobra.Command, summary *run.Summary, err error) error {
	switch {
	case summary == nil:
	case f.json:
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), summary))
	default:
		printSummary(cmd.OutOrStdout(), summary)
	}
	return err
}

var dispositionMeanings = [tally.DispositionCount]string{
	tally.Counted:    "by at least one meter",
	tally.Duplicate:  "repeated deliveries",
	tally.Conflict:   "repeats that differ from the delivery that counts",
	tally.Corrected:  "corrections, and the events that they void or replace",
	tally.Unmatched:  "taken by no meter",
	tally.OutOfRange: "of windows that are up to date, still open or not asked for",
	tally.Late:       "listed in late_events; a backfill counts them",
	tally.Missed:     "on time, but after their window had gone; a backfill counts them",
	tally.Rejected:   "listed in rejects",
}

func printSummary(w io.Writer, s *run.Summary) {
	say(w, "Run %s %s", s.RunID, outcomeOf(s))
	say(w, "")
	printCounts(w, s)
	if notes := slices.Concat(rejectNotes(s.Reasons), recordNotes(s), dayNotes(s)); len(notes) > 0 {
		say(w, "")
		printNotes(w, notes)
	}
	for _, further := range s.Further {
		say(w, "")
		say(w, "New records touch a closed period, which keeps the definitions that it closed with.")
		printSummary(w, further)
	}
}

func outcomeOf(s *run.Summary) string {
	switch {
	case s.State == tables.Failed:
		return "failed, and published no numbers."
	case s.State == tables.Stopped:
		return "has stopped. The archive has all that it acknowledged."
	case s.State == tables.Draft && len(s.Days) > 0:
		return fmt.Sprintf("is a draft of %s. Next: tallyline runs diff %s", abridged(s.Days), s.RunID)
	case len(s.Days) > 0:
		return fmt.Sprintf("published final numbers for %s.", abridged(s.Days))
	case s.From != "":
		return fmt.Sprintf("published fast numbers from %s to %s.", s.From, s.To)
	}
	return "had no new numbers to publish."
}

func printCount(w io.Writer, name string, n int64, meaning string) {
	say(w, "  %-12s %13s  %s", strings.ReplaceAll(name, "_", " "), humanize.Comma(n), meaning)
}

func printCounts(w io.Writer, s *run.Summary) {
	if s.State == tables.Stopped {
		printCount(w, "read", s.Read, "records")
	} else {
		printCount(w, "read", s.Read, "records in "+counted(s.Files, "file"))
	}
	for d := range tally.DispositionCount {
		if n := *s.Of(d); n > 0 || d == tally.Counted {
			printCount(w, d.String(), n, dispositionMeanings[d])
		}
	}
}

// summaryNotes is the sentences under a summary's counts.
type summaryNotes []string

func (n *summaryNotes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

// addCount adds nothing for zero.
func (n *summaryNotes) addCount(count int64, noun, format string, args ...any) {
	if count > 0 {
		n.add(format, append([]any{counted(count, noun)}, args...)...)
	}
}

// addDays adds nothing for no days.
func (n *summaryNotes) addDays(days []string, format string) {
	if len(days) > 0 {
		n.add(format, abridged(days))
	}
}

func printNotes(w io.Writer, notes []string) {
	for _, note := range notes {
		say(w, "%s", note)
	}
}

// rejectNotes adds up the reasons that show one example, as do those of meters that read one property.
func rejectNotes(reasons []run.Reason) (notes summaryNotes) {
	const shown = 5
	var merged []run.Reason
	for _, reason := range reasons {
		i := slices.IndexFunc(merged, func(known run.Reason) bool { return known.Example == reason.Example })
		if i >= 0 {
			merged[i].Count += reason.Count
		} else {
			merged = append(merged, reason)
		}
	}
	slices.SortStableFunc(merged, func(a, b run.Reason) int { return cmp.Compare(b.Count, a.Count) })
	for _, reason := range merged[:min(shown, len(merged))] {
		notes.add("%s like %s", counted(reason.Count, "reject"), reason.Example)
	}
	notes.addCount(int64(len(merged)-shown), "other cause", "The view rejects has %s.")
	return notes
}

func recordNotes(s *run.Summary) (notes summaryNotes) {
	for _, meter := range slices.Sorted(maps.Keys(s.Skipped)) {
		notes.add("Meter %s skipped %s without a value.", meter, counted(s.Skipped[meter], "event"))
	}
	for _, eventType := range slices.Sorted(maps.Keys(s.MixedIdentities)) {
		notes.add("Type %s mixes kinds of identity: %s. One fact sent under two of them counts twice; "+
			"input.identity pins one.", eventType, strings.Join(s.MixedIdentities[eventType], ", "))
	}
	notes.addCount(s.Overflows, "row", "The value is missing from %s whose sum has more than 20 digits; see rejects.")
	notes.addCount(s.Waiting, "void", "Still waiting for a target: %s that matched no event, like %s. See rejects.",
		s.FirstWaiting)
	notes.addCount(s.OrphanCorrections, "amend", "These files hold no original for %s. An amend counts even so; "+
		"if its identity is wrong, the event that it was meant for counts too.")
	notes.addCount(s.SetAside, "record", "Set aside in rejects: %s of days whose files no longer exist. "+
		"Restore those files, and the next backfill counts them.")
	return notes
}

func dayNotes(s *run.Summary) (notes summaryNotes) {
	notes.addDays(s.Pruned, "Kept as they were, since some of their files no longer exist: %s.")
	notes.addDays(s.Incomplete, "Not made final, since pruned files of the archive may hold their events: %s. "+
		"Restore those files, or give these days as a range with --replace.")
	verb := "Dropped"
	if s.State == tables.Draft {
		verb = "Publishing would drop"
	}
	notes = append(notes, droppedNotes(s.Dropped, verb)...)
	notes.addDays(s.Current, "Already up to date: %s.")
	notes.addDays(s.Stale, "Stale: %s. Backfill with all of their files to bring them up to date.")
	notes.addDays(s.Rewritten, "Numbers from an earlier content of these paths stay in %s. "+
		"If you edited the files, drop those numbers with that range and --replace.")
	switch {
	case s.OpenFrom == "":
	case s.OpenFrom < "2000": // a new archive's marks count up from 1970
		notes.add("The archive is too new to be complete up to any time, so no window has final numbers yet. " +
			"Let its stream run a while longer.")
	default:
		notes.add("Windows from %s on are still open, and have no final numbers yet.", s.OpenFrom)
	}
	return notes
}

func droppedNotes(dropped []claims.Dropped, verb string) (notes summaryNotes) {
	const shownFiles = 10
	for _, day := range dropped {
		notes.add("%s from %s: %s.", verb, day.Day, claims.Listed(day.Files, shownFiles))
	}
	return notes
}
