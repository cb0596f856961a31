package main

import (
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"tallyline/io/files"

	"tallyline/internal/run"
	"tallyline/internal/settle"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear"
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
	line := func(always bool, name string, n int64, meaning string) {
		if always || n > 0 {
			say(w, "  %-12s %13s  %s", name, humanize.Comma(n), meaning)
		}
	}
	say(w, "")
	line(true, "read", s.Read, "documents and changes")
	line(true, "applied", s.Applied, "new or changed documents")
	line(false, "stale", s.Stale, "at or below a position already applied")
	line(false, "conflict", s.Conflict, "differ from a change that is no earlier; see rejects")
	line(false, "skipped", s.Skipped, byName(s.SkippedAs))
	line(false, "rejected", s.Rejected, "listed in rejects")
	if s.Census != nil && s.State != tables.Failed {
		say(w, "")
		line(true, "bills", s.Bills, "in the whole ledger")
		line(true, "credits", s.Credits, "eligible invoices and payments, and negative bills")
		line(false, "held", s.Held, "bills that neither clear nor block")
		var ineligible int64
		for _, n := range s.Ineligible {
			ineligible += n
		}
		line(false, "ineligible", ineligible, byName(s.Ineligible))
		line(false, "later", s.Future, "dated after "+s.AsOf)
		line(false, "deleted", s.Deleted, "documents")
		line(false, "leftovers", s.Leftovers, "documents of an earlier mapping, now withdrawn")
		line(false, "left out", s.Undecided+s.Unkeyed, "documents listed in rejects")
		line(true, "parties", s.Parties, fmt.Sprint("of which ", humanize.Comma(s.Blocked), " blocked"))
	}
	if s.State != tables.Failed {
		say(w, "")
		say(w, "Entries: %s to apply and %s to reverse. Parties: %s changed, %s newly blocked, %s unblocked.", humanize.Comma(s.Applications),
			humanize.Comma(s.Reversals), humanize.Comma(s.PartiesChanged), humanize.Comma(s.NewlyBlocked), humanize.Comma(s.Unblocked))
		explainIdleCredits(w, s.Census)
	}
	if s.Behind > 0 {
		say(w, "Parties still to be cleared as of a later day: %s.", humanize.Comma(int64(s.Behind)))
	}
	for _, note := range notesOn(&run.Summary{Reasons: s.Reasons}) {
		say(w, "%s", note)
	}
}

func explainIdleCredits(w io.Writer, c *clear.Census) {
	switch {
	case c == nil:
	case c.Credits > 0 && c.Bills+c.Held == 0:
		say(w, "There are credits but no bills at all, so nothing is cleared. What is owed has the kind bill; an invoice here is the tax invoice that answers one.")
	case c.WithoutBills > 0:
		say(w, "Parties with credits but no bills: %s. Their credit is under unused_credit in arrears.", humanize.Comma(c.WithoutBills))
	}
}

func byName(counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, name+" "+humanize.Comma(counts[name]))
	}
	return strings.Join(parts, ", ")
}

// entryLog keeps a run's first entries to show, and writes all to a file if one is named.
type entryLog struct {
	file   *os.File
	target string // that the file replaces on success, unless it is written in place
	csv    *csv.Writer
	first  [][]string
}

const shownEntries = 20

var entryColumns = []string{"party", "currency", "action", "bill_id", "credit_id", "credit_kind", "amount", "tax_difference"}

func newEntryLog(path string, inputs []files.File) (l *entryLog, err error) {
	l = (&entryLog{csv: csv.NewWriter(io.Discard)})
	if path != "" {
		existing, _ := os.Stat(path) // nil if there is none
		for _, input := range inputs {
			if info, err := os.Stat(input.Path); err == nil && os.SameFile(existing, info) {
				return nil, wrongCall("--entries %s is a file that the run reads; name another", path)
			}
		}
		if err := l.create(path, existing); err != nil {
			return nil, fmt.Errorf("--entries: %w", err)
		}
		l.csv = csv.NewWriter(l.file)
	}
	return l, l.csv.Write(entryColumns)
}

// create opens a file beside the path, so that a run that fails leaves what is there.
func (l *entryLog) create(path string, existing os.FileInfo) (err error) {
	mode := os.FileMode(0o666)
	if link, err := os.Lstat(path); existing != nil && !existing.Mode().IsRegular() || err == nil && strings.HasPrefix(path, "/dev/") && !link.Mode().IsRegular() {
		l.file, err = os.Create(path) // a pipe or /dev/stdout cannot be replaced
		return err
	}
	if existing != nil {
		mode = existing.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	l.target = path
	l.file, err = os.OpenFile(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return err
}

func (l *entryLog) add(entries []tables.Entry) error {
	for i := 0; i < len(entries) && (l.file != nil || len(l.first) < shownEntries); i++ {
		e := &entries[i]
		cells := []string{
			e.Party, e.Currency, e.Action, e.BillID, e.CreditID, e.CreditKind, decimal.FromBytes(e.Amount[:]).String(), decimal.FromBytes(e.TaxDifference[:]).String(),
		}
		if len(l.first) < shownEntries {
			l.first = append(l.first, cells)
		}
		if err := l.csv.Write(cells); err != nil {
			return err
		}
	}
	return nil
}

func (l *entryLog) close(succeeded bool) error {
	l.csv.Flush()
	if l.file == nil {
		return nil
	}
	switch err := errors.Join(l.csv.Error(), l.file.Close()); {
	case l.target == "":
		return err
	case err != nil || !succeeded:
		return errors.Join(err, os.Remove(l.file.Name()))
	}
	return os.Rename(l.file.Name(), l.target)
}

func (l *entryLog) show(w io.Writer, all int64) {
	if all == 0 {
		return
	}
	say(w, "")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range slices.Concat([][]string{entryColumns}, l.first) {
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
