package main

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/schemas/tables"
)

// meter shows the progress of a run over files, and then its summary.
func (f *pipelineFlags) meter(cmd *cobra.Command, in run.Input, run func() (*run.Summary, error)) error {
	stop := showProgress(cmd.ErrOrStderr(), in.Files)
	summary, err := run()
	stop()
	return f.summarise(cmd, summary, err)
}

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

func printSummary(w io.Writer, s *run.Summary) {
	switch {
	case s.State == tables.Failed:
		say(w, "Run %s failed, and published no numbers.", s.RunID)
	case s.State == tables.Stopped:
		say(w, "Run %s has stopped. The archive has all that it acknowledged.", s.RunID)
	case s.State == tables.Draft && len(s.Days) > 0:
		say(w, "Run %s is a draft of %s. Next: tallyline runs diff %[1]s", s.RunID, abridged(s.Days))
	case len(s.Days) > 0:
		say(w, "Run %s published final numbers for %s.", s.RunID, abridged(s.Days))
	case s.From != "":
		say(w, "Run %s published fast numbers from %s to %s.", s.RunID, s.From, s.To)
	default:
		say(w, "Run %s had no new numbers to publish.", s.RunID)
	}
	say(w, "")
	meanings := map[string]string{
		"read":         "records in " + counted(s.Files, "file"),
		"counted":      "by at least one meter",
		"duplicate":    "repeated deliveries",
		"conflict":     "repeats that differ from the delivery that counts",
		"corrected":    "corrections, and the events that they void or replace",
		"unmatched":    "taken by no meter",
		"out_of_range": "of windows that are up to date, still open or not asked for",
		"late":         "listed in late_events; a backfill counts them",
		"missed":       "on time, but after their window had gone; a backfill counts them",
		"rejected":     "listed in rejects",
	}
	if s.State == tables.Stopped {
		meanings["read"] = "records"
	}
	for name, n := range s.All() {
		if n > 0 || name == "read" || name == "counted" {
			say(w, "  %-12s %13s  %s", strings.ReplaceAll(name, "_", " "), humanize.Comma(n), meanings[name])
		}
	}
	if notes := notesOn(s); len(notes) > 0 {
		say(w, "")
		for _, note := range notes {
			say(w, "%s", note)
		}
	}
	for _, further := range s.Further {
		say(w, "")
		say(w, "New records touch a closed period, which keeps the definitions that it closed with.")
		printSummary(w, further)
	}
}

// byExample adds up the reasons that show one example, as do those of meters that read one property.
func byExample(reasons []run.Reason) (merged []run.Reason) {
	for _, reason := range reasons {
		if i := slices.IndexFunc(merged, func(known run.Reason) bool { return known.Example == reason.Example }); i >= 0 {
			merged[i].Count += reason.Count
		} else {
			merged = append(merged, reason)
		}
	}
	slices.SortStableFunc(merged, func(a, b run.Reason) int { return cmp.Compare(b.Count, a.Count) })
	return merged
}

func droppedNotes(dropped []claims.Dropped, verb string) (notes []string) {
	const shownFiles = 10
	for _, day := range dropped {
		notes = append(notes, verb+" from "+day.Day+": "+claims.Listed(day.Files, shownFiles)+".")
	}
	return notes
}

func notesOn(s *run.Summary) (notes []string) {
	const shownReasons = 5
	note := func(applies bool, parts ...string) {
		if applies {
			notes = append(notes, strings.Join(parts, ""))
		}
	}
	reasons := byExample(s.Reasons)
	for i, reason := range reasons {
		note(i < shownReasons, counted(reason.Count, "reject"), " like ", reason.Example)
	}
	note(len(reasons) > shownReasons, "The view rejects has ", counted(len(reasons)-shownReasons, "other cause"), ".")
	for _, meter := range slices.Sorted(maps.Keys(s.Skipped)) {
		note(true, "Meter ", meter, " skipped ", counted(s.Skipped[meter], "event"), " without a value.")
	}
	for _, eventType := range slices.Sorted(maps.Keys(s.MixedIdentities)) {
		note(true, "Type ", eventType, " mixes kinds of identity: ", strings.Join(s.MixedIdentities[eventType], ", "),
			". One fact sent under two of them counts twice; input.identity pins one.")
	}
	note(s.Overflows > 0, "The value is missing from ", counted(s.Overflows, "row"), " whose sum has more than 20 digits; see rejects.")
	note(s.Waiting > 0, "Still waiting for a target: ", counted(s.Waiting, "void"), " that matched no event, like ",
		s.FirstWaiting, ". See rejects.")
	note(s.OrphanCorrections > 0, "These files hold no original for ", counted(s.OrphanCorrections, "amend"),
		". An amend counts even so; if its identity is wrong, the event that it was meant for counts too.")
	note(s.SetAside > 0, "Set aside in rejects: ", counted(s.SetAside, "record"), " of days whose files no longer exist. ",
		"Restore those files, and the next backfill counts them.")
	note(len(s.Pruned) > 0, "Kept as they were, since some of their files no longer exist: ", abridged(s.Pruned), ".")
	note(len(s.Incomplete) > 0, "Not made final, since pruned files of the archive may hold their events: ", abridged(s.Incomplete),
		". Restore those files, or give these days as a range with --replace.")
	verb := "Dropped"
	if s.State == tables.Draft {
		verb = "Publishing would drop"
	}
	notes = append(notes, droppedNotes(s.Dropped, verb)...)
	note(len(s.Current) > 0, "Already up to date: ", abridged(s.Current), ".")
	note(len(s.Stale) > 0, "Stale: ", abridged(s.Stale), ". Backfill with all of their files to bring them up to date.")
	note(len(s.Rewritten) > 0, "Numbers from an earlier content of these paths stay in ", abridged(s.Rewritten),
		". If you edited the files, drop those numbers with that range and --replace.")
	unmarked := s.OpenFrom != "" && s.OpenFrom < "2000" // a new archive's marks count up from 1970
	note(unmarked, "The archive is too new to be complete up to any time, so no window has final numbers yet. Let its stream run a while longer.")
	note(s.OpenFrom != "" && !unmarked, "Windows from ", s.OpenFrom, " on are still open, and have no final numbers yet.")
	return notes
}
