package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"tallyline/internal/settle"
	"tallyline/schemas/tables"
)

func printSettlement(w io.Writer, s *settle.Summary) {
	switch s.State {
	case tables.Failed:
		say(w, "Run %s failed, and settled nothing.", s.RunID)
	case tables.Stopped:
		say(w, "Run %s has stopped. The archive has all that it acknowledged.", s.RunID)
	case settle.DryRun:
		say(w, "A dry run as of %s, which changed nothing.", s.AsOf)
	default:
		say(w, "Run %s settled as of %s.", s.RunID, s.AsOf)
	}
	printSettlementCounts(w, s)
	if s.State != tables.Failed {
		say(w, "")
		say(w, "Entries: %s to apply and %s to reverse. Parties: %s changed, %s newly blocked, %s unblocked.",
			humanize.Comma(s.Applications), humanize.Comma(s.Reversals),
			humanize.Comma(s.PartiesChanged), humanize.Comma(s.NewlyBlocked), humanize.Comma(s.Unblocked))
		explainIdleCredits(w, s)
	}
	if s.Behind > 0 {
		say(w, "Parties still to be cleared as of a later day: %s.", humanize.Comma(int64(s.Behind)))
	}
	printNotes(w, rejectNotes(s.Reasons))
}

func printSettlementCounts(w io.Writer, s *settle.Summary) {
	ifAny := func(name string, n int64, meaning string) {
		if n > 0 {
			printCount(w, name, n, meaning)
		}
	}
	say(w, "")
	printCount(w, "read", s.Read, "documents and changes")
	printCount(w, "applied", s.Applied, "new or changed documents")
	ifAny("stale", s.Stale, "at or below a position already applied")
	ifAny("conflict", s.Conflict, "differ from a change that is no earlier; see rejects")
	ifAny("skipped", s.Skipped, byName(s.SkippedAs))
	ifAny("rejected", s.Rejected, "listed in rejects")
	if s.Census == nil || s.State == tables.Failed {
		return
	}
	say(w, "")
	printCount(w, "bills", s.Bills, "in the whole ledger")
	printCount(w, "credits", s.Credits, "eligible invoices and payments, and negative bills")
	ifAny("held", s.Held, "bills that neither clear nor block")
	ifAny("ineligible", s.Ineligible.Total(), byName(s.Ineligible))
	ifAny("later", s.Future, "dated after "+s.AsOf)
	ifAny("deleted", s.Deleted, "documents")
	ifAny("leftovers", s.Leftovers, "documents of an earlier mapping, now withdrawn")
	ifAny("left out", s.Undecided+s.Unkeyed, "documents listed in rejects")
	printCount(w, "parties", s.Parties, fmt.Sprint("of which ", humanize.Comma(s.Blocked), " blocked"))
}

func explainIdleCredits(w io.Writer, s *settle.Summary) {
	switch {
	case s.Census == nil:
	case s.Credits > 0 && s.Bills+s.Held == 0:
		say(w, "There are credits but no bills at all, so nothing is cleared. "+
			"What is owed has the kind bill; an invoice here is the tax invoice that answers one.")
	case s.WithoutBills > 0:
		say(w, "Parties with credits but no bills: %s. Their credit is under unused_credit in arrears.",
			humanize.Comma(s.WithoutBills))
	}
}

func byName(counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, name+" "+humanize.Comma(counts[name]))
	}
	return strings.Join(parts, ", ")
}

// watchChanges shows the opening run of a change stream, and then a line now and then as changes come.
func watchChanges(w io.Writer, opened func()) func(*settle.Summary) {
	var read int64
	var behind bool
	var shown time.Time
	return func(s *settle.Summary) {
		switch {
		case s.State != tables.Running:
			opened()
			read = 0
			behind = s.Behind > 0
			printSettlement(w, s)
			say(w, "Following the change stream, until Ctrl-C.")
		case behind && s.Behind == 0:
			behind = false
			say(w, "All parties are cleared as of %s.", s.AsOf)
		case s.Read != read && time.Since(shown) >= 5*time.Second:
			read = s.Read
			shown = time.Now()
			say(w, "%s read %d, applied %d, stale %d, conflict %d, skipped %d, rejected %d; entries %d",
				shown.UTC().Format(time.RFC3339),
				s.Read, s.Applied, s.Stale, s.Conflict, s.Skipped, s.Rejected, s.Applications+s.Reversals)
		}
	}
}

const shownEntries = 20

// entryLog keeps a run's first entries to show, and writes all to a file if there is one.
type entryLog struct {
	file  *settle.EntryFile
	first [][]string
}

func (l *entryLog) add(entries []tables.Entry) error {
	for i := range min(len(entries), shownEntries-len(l.first)) {
		l.first = append(l.first, settle.EntryCells(&entries[i]))
	}
	if l.file == nil {
		return nil
	}
	return l.file.Add(entries)
}

func (l *entryLog) show(w io.Writer, all int64) {
	if all == 0 {
		return
	}
	say(w, "")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range slices.Concat([][]string{settle.EntryColumns}, l.first) {
		for _, cell := range cells {
			fmt.Fprint(table, "\t", printable(cell))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // as with any line of a summary
	if all > shownEntries && l.file == nil {
		say(w, "These are %d of %s; --entries FILE writes them all.", shownEntries, humanize.Comma(all))
	}
}
