package decode

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"
	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/beamtest"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func init() {
	register.Function3x0(spellIdentities)
	register.Function2x0(spellRejects)
	register.Emitter1[string]()
}

func TestMain(m *testing.M) { beamtest.Main(m) }

// spellIdentities emits, for each identity in a shard's batch, its tenant, deliveries and their sum.
func spellIdentities(_ int, batch parcel.Batch, emit func(string)) {
	deliveries := map[event.Fingerprint][]event.Event{}
	for _, e := range beamtest.Events(batch) {
		deliveries[e.Fingerprint] = append(deliveries[e.Fingerprint], e)
	}
	for _, events := range deliveries {
		var sum decimal.Sum
		for _, e := range events {
			for reading := range e.EachReading {
				sum = sum.Add(decimal.SumOf(decimal.FromBytes(reading.Value)))
			}
		}
		total, _ := sum.Decimal()
		emit(fmt.Sprintf("%s: %d with %s", events[0].Tenant, len(events), total))
	}
}

func spellRejects(rows tables.Batch, emit func(string)) {
	for _, row := range rows.Rejects {
		emit(filepath.Base(row.Source) + ", " + row.Position + ": " + row.Reason)
	}
}

func TestFilesBringsTheDeliveriesOfAnIdentityTogether(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.csv": "event_id,event_type,tenant_id,occurred_at,quantity\n" +
			"e,call,t,2026-03-12T08:15:30Z,1.5\n" +
			"e,call,u,2026-03-12T08:15:30Z,7\n" +
			"f,call,,2026-03-12T08:15:30Z,9\n",
		"b.jsonl": callWith(`"quantity":2`) + "\n" + callWith(`"tenant_id":"v","event_type":"other"`) + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	inputs, err := files.Match([]string{dir})
	if err != nil {
		t.Fatal(err)
	}
	j := beamtest.Job(t, tables.Backfill, sumMeter)
	j.Shards = 4 // so that each file is a task of its own

	p, s := beam.NewPipelineWithRoot()
	events, rejects := Files(s, j, inputs)
	// Tenant t's event is in both files, with 1.5 + 2 = 3.5. No meter takes v's, which still goes on.
	passert.Equals(s, beam.ParDo(s, spellIdentities, events), "t: 2 with 3.5", "u: 1 with 7", "v: 1 with 0")
	passert.Equals(s, beam.ParDo(s, spellRejects, rejects), "a.csv, line 4: tenant_id is missing")
	ptest.RunAndValidate(t, p)

	// Of 3 + 2 records, dedup disposes of the four events.
	if diff := cmp.Diff(tally.Counts{Read: 5, Rejected: 1}, beamtest.Counts(t, j)); diff != "" {
		t.Errorf("counts (-want +got):\n%s", diff)
	}
}
