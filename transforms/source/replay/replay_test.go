package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	"tallyline/internal/testkit/beamtest"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/tables"
)

func init() {
	register.Function4x0(describeTick)
	register.Function1x1(countRejects)
}

func TestMain(m *testing.M) { beamtest.Main(m) }

func clock(nanos int64) string { return time.Unix(0, nanos).UTC().Format("15:04") }

func describeTick(at beam.EventTime, _ int, batch parcel.Batch, emit func(string)) {
	emit(fmt.Sprintf("tick %d at %s, watermark %s, %d events",
		batch.Sequence, clock(at.ToTime().UnixNano()), clock(batch.Watermark), len(beamtest.Events(batch))))
}

func countRejects(rows tables.Batch) int { return len(rows.Rejects) }

func TestFilesPlaysEventsInOrderOfArrival(t *testing.T) {
	j := beamtest.Job(t, tables.Stream, `
allowedLateness: 3m
input: {defaults: {event_type: call, tenant_id: a}}
meters: [{slug: calls, eventType: call, aggregation: COUNT}]`)
	path := filepath.Join(t.TempDir(), "calls.csv")
	const rows = `event_id,occurred_at,recorded_at
1,2026-03-12T08:00:00Z,2026-03-12T08:30:00Z
2,2026-03-12T08:10:00Z,2026-03-12T08:10:00Z
3,yesterday,2026-03-12T08:15:00Z
4,2026-03-12T08:20:00Z,2026-03-12T08:20:00Z
5,2026-03-12T08:09:00Z,2026-03-12T08:10:00Z
`
	if err := os.WriteFile(path, []byte(rows), 0o666); err != nil {
		t.Fatal(err)
	}
	inputs, err := files.Match([]string{path})
	if err != nil {
		t.Fatal(err)
	}

	p, s := beam.NewPipelineWithRoot()
	events, rejects := Files(s, j, inputs, t.TempDir())

	// So few events get a tick for each arrival: 2 and 5 at 08:10, 4 at 08:20, and 1 at 08:30 although
	// it occurred first. Beam's time is the 3 minutes of allowed lateness behind. Record 3 has no time.
	passert.Equals(s, beam.ParDo(s, describeTick, events),
		"tick 0 at 08:07, watermark 08:10, 2 events",
		"tick 1 at 08:17, watermark 08:20, 1 events",
		"tick 2 at 08:27, watermark 08:30, 1 events",
	)
	passert.Equals(s, beam.ParDo(s, countRejects, rejects), 1)
	ptest.RunAndValidate(t, p)
}
