package backfill_test

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tallyline/internal/backfill"
	"tallyline/internal/run"
	"tallyline/internal/testkit/fixture"
	"tallyline/schemas/event"
)

func gzipped(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	file := fixture.Must(os.Create(path))(t)
	packer := gzip.NewWriter(file)
	fixture.Must(packer.Write([]byte(text)))(t)
	fixture.Check(t, packer.Close())
	fixture.Check(t, file.Close())
	return path
}

func TestARecordOfTooManyValuesIsRejectedByName(t *testing.T) {
	const head = `{"event_id":"1","event_type":"call","tenant_id":"a","occurred_at":"2026-03-12T08:00:00Z","x":`
	commas := strings.Repeat(",0", event.MaxValues+1)
	s := fixture.NewSetup(t, 1)
	lines := gzipped(t, "a.jsonl.gz", head+`[0`+commas+"]}\n"+head+`"\"`+commas+"\"}\n")
	const csv = "event_id,event_type,tenant_id,occurred_at\n2,call,a,2026-03-12T08:00:00Z\n3"
	summary := fixture.Backfill(t, s, lines, gzipped(t, "b.csv.gz", csv+commas+"\n"))
	fixture.Equal(t, "records that are read", 2, summary.Unmatched)
	want := [][]string{
		{"the record has more than the limit of 1000000 values"},
		{"the row has more than the limit of 1000000 cells"},
	}
	fixture.Equal(t, "rejects", want, fixture.Rows(t, s, "SELECT reason FROM rejects ORDER BY 1"))
}

func TestABombOfJunkEndsTheRunEarly(t *testing.T) {
	in := fixture.Must(run.OpenInput([]string{gzipped(t, "junk.jsonl.gz", strings.Repeat("x\n", 40_000_000))}, 0.5))(t)
	_, err := backfill.Run(t.Context(), fixture.NewSetup(t, 1), backfill.Options{Input: in})
	refusedWith(t, err, "junk.jsonl.gz: more than the limit of 1000000 records in a row were rejected")
}
