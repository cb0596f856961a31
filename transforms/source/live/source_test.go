package live_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	"tallyline/internal/demo"
	"tallyline/internal/run"
	"tallyline/internal/testkit/beamtest"
	"tallyline/internal/testkit/fixture"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/source/live"
)

func init() {
	register.Function2x1(describeTick)
	register.Function1x1(countRejects)
}

func TestMain(m *testing.M) { beamtest.Main(m) }

const yaml = `
allowedLateness: 3m
meters: [{slug: calls, eventType: call, aggregation: COUNT}]`

// follow points a job at an archive, and asks it to stop once it has read that. Segment n of 3 has
// n calls and n broken records, and is complete up to n times 10 minutes and 30 seconds after 08:00.
func follow(t *testing.T, j *job.Job) {
	fixture.NewTopic(t)
	a := fixture.Must(archive.Create(t.TempDir()))(t)
	var head archive.Segment
	for n := 1; n <= 3; n++ {
		at := beamtest.Start.Add(time.Duration(n)*10*time.Minute + 30*time.Second)
		var messages []files.Message
		for i := range n {
			id := fmt.Sprint(n, "-", i)
			call := fmt.Sprintf(`{"event_id": %q, "event_type": "call", "tenant_id": "a", "occurred_at": %q}`,
				id, at.Format(time.RFC3339))
			messages = append(messages, files.Message{ID: id, PublishTime: at, Data: []byte(call + "\n{")})
		}
		head = fixture.Must(a.Append(head, at.UnixNano(), messages))(t)
	}
	j.RunID += a.ID // a process keeps each run's archiver
	j.Live = &job.Live{Subscription: demo.Subscription, Archive: a.Dir, ArchiveID: a.ID, Delay: time.Second, First: 1}
	fixture.Check(t, reports.AskToStop(j))
}

func describeTick(_ int, batch parcel.Batch) string {
	watermark := time.Unix(0, batch.Watermark).UTC().Format(time.TimeOnly)
	return fmt.Sprintf("segment %d, watermark %s, %d events", batch.Sequence, watermark, len(beamtest.Events(batch)))
}

func countRejects(rows tables.Batch) int { return len(rows.Rejects) }

func TestSubscriptionRebuildsStateWithoutCountingAgain(t *testing.T) {
	j := beamtest.Job(t, tables.Stream, yaml)
	follow(t, &j)
	j.Live.First, j.Live.Committed = 2, 2

	p, s := beam.NewPipelineWithRoot()
	events, rejects, _ := live.Subscription(s, j)

	// Segment 1 is not needed. The events of segment 2 come again, each tick with the mark before it.
	// Only segment 3 is new, so only its 3 broken records are rejects, and only its 3 + 3 are read.
	passert.Equals(s, beam.ParDo(s, describeTick, events),
		"segment 2, watermark 08:10:30, 2 events",
		"segment 3, watermark 08:20:30, 3 events",
	)
	passert.Equals(s, beam.ParDo(s, countRejects, rejects), 3)
	ptest.RunAndValidate(t, p)
	fixture.Equal(t, "records read", 6, beamtest.Counts(t, j).Read)
}

func TestCommitClaimsTheWholeWindowsThatHaveClosed(t *testing.T) {
	setup := fixture.Setup(t, yaml)
	fixture.Check(t, setup.WithRun(t.Context(), tables.Stream, func(r *run.Run) error {
		j := r.Job
		follow(t, &j)
		j.Live.Warehouse = setup.Warehouse.Location()
		j.Live.Revision = r.Row.Revision

		p, s := beam.NewPipelineWithRoot()
		_, _, marks := live.Subscription(s, j)
		live.Commit(s, j, marks, nil)
		ptest.RunAndValidate(t, p)
		fixture.Equal(t, "all written", true, reports.AllWritten(&j))
		return r.Publish(t.Context(), tables.Stopped, nil, &tables.Catalog{})
	}))

	// The archive began at 08:10:30, so its first whole window is 08:11. Its last mark is 08:30:30,
	// which less 3 minutes of lateness has closed the windows before 08:27.
	const covered = `SELECT strftime(min(covered_from), '%H:%M'), strftime(max(covered_to), '%H:%M'),
		(SELECT max(segment) FROM progress) FROM coverage`
	fixture.Equal(t, "coverage and progress", [][]string{{"08:11", "08:27", "3"}}, fixture.Rows(t, setup, covered))
}
