//go:build unix

package local_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/conformance"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// readAcross opens a reader, and holds it up while writers act: the list of live files is a pipe,
// which gives it the list that there was before.
func readAcross(h *conformance.House, act func()) warehouse.Reader {
	list := filepath.Join(h.Warehouse.Location(), "live", "list.json")
	before, err := os.ReadFile(list)
	h.Check(err)
	h.Check(os.Rename(list, list+"-away"))
	h.Check(syscall.Mkfifo(list, 0o666))
	var reader warehouse.Reader
	opened := make(chan error)
	go func() {
		var err error
		reader, err = h.Warehouse.Read(h.Context())
		opened <- err
	}()
	pipe, err := os.OpenFile(list, os.O_WRONLY, 0)
	h.Check(err)
	h.Check(os.Rename(list+"-away", list))
	act()
	_, err = pipe.Write(before)
	h.Check(err)
	h.Check(pipe.Close())
	h.Check(<-opened)
	h.Cleanup(func() { h.Check(reader.Close()) })
	return reader
}

func expect(h *conformance.House, reader warehouse.Reader, sql string, want ...string) {
	h.Helper()
	var got []string
	h.Check(warehouse.Each(h.Context(), reader, sql, func(cells []warehouse.Cell) error {
		got = append(got, cells[0].Text)
		return nil
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		h.Errorf("%s (-want +got):\n%s", sql, diff)
	}
}

func TestAReaderThatSeesAStreamsClaimSeesItsRows(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	h.Publish(h.Lock(tables.Stream), conformance.RunIn("s1", tables.Running))
	conformance.AppendRows(h, tables.FastRows, conformance.Usage("s1", "a", conformance.Noon, "1", 1))
	reader := readAcross(h, func() {
		last := conformance.Usage("s1", "a", conformance.Noon, "2", 2)
		conformance.AppendRows(h, tables.FastRows, last)
		conformance.AppendRows(h, tables.Claims, conformance.Claiming(tables.Stream, 1, last).Claims...)
	})
	expect(h, reader, "SELECT events FROM usage_fast JOIN coverage USING (meter, day) WHERE events < 2")
}

func TestAReaderThatSeesAChangeStreamSeesTheRunThatOpenedIt(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Settle)
	h.Publish(w, conformance.RunIn("settle-1", tables.Published))
	reader := readAcross(h, func() {
		applied := conformance.File(h, w, tables.EntryRows, tables.Entry{RunID: "settle-2", Action: tables.Apply})
		h.Publish(w, conformance.RunIn("settle-2", tables.Published), applied)
		reversed := tables.Entry{RunID: "settle-2-live", Segment: 1, Action: tables.Reverse}
		conformance.AppendRows(h, tables.EntryRows, reversed)
		conformance.AppendRows(h, tables.ProgressLog, tables.Progress{RunID: "settle-2-live", Segment: 1})
	})
	expect(h, reader, "SELECT action FROM settlement_entries ORDER BY 1", tables.Apply, tables.Reverse)
}

func TestAReaderThatSeesTheFirstNumbersKnowsTheirWindow(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Backfill)
	h.Publish(w, conformance.RunIn("b1", tables.Failed))
	first := conformance.Usage("b2", "a", conformance.Noon, "1", 1)
	reader := readAcross(h, func() { h.Check(h.Backfill(w, 2, first)) })
	expect(h, reader, "SELECT window_end FROM usage_final", "2026-03-12T12:01:00Z")
}

func TestAReaderOutlivesExpiredDetail(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Backfill)
	h.Check(h.Backfill(w, 1, conformance.Usage("b1", "a", conformance.Noon, "7", 1)))
	conformance.AppendRows(h, tables.FastDetail, tables.Detail{ExpiresOn: 1})
	reader, err := h.Warehouse.Read(t.Context())
	h.Check(err)
	defer reader.Close()
	h.Check(w.Expire(t.Context(), 1))
	expect(h, reader, "SELECT value FROM usage_final", "7")
}
