package stream_test

import (
	"testing"
	"time"

	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
)

func TestAReplayLeavesWhatAStreamCountedFromPubSub(t *testing.T) {
	fixture.NewTopic(t)
	s, dir := fixture.NewSetup(t, 1), t.TempDir()
	fixture.Record(t, dir, nil, time.Time{})
	fixture.StreamUntil(t, s, dir, atOnce)
	live := fixture.CallAt("live", "1", time.Minute, time.Minute)
	fixture.Record(t, dir, []model.Record{live}, model.Start.Add(time.Hour))
	fixture.StreamUntil(t, s, dir, atOnce)
	const tenants = "SELECT DISTINCT tenant_id FROM usage_fast ORDER BY 1"

	around := []model.Record{
		fixture.CallAt("around", "2", 0, 0),
		fixture.CallAt("around", "3", 2*time.Minute, 2*time.Minute),
	}
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, fixture.OneFile(t, around))))(t)
	fixture.Equal(t, "after a replay around its window", [][]string{{"around"}, {"live"}}, fixture.Rows(t, s, tenants))

	sameWindow := fixture.CallAt("over", "4", time.Minute, time.Minute)
	over := fixture.InputOf(t, fixture.OneFile(t, []model.Record{sameWindow}))
	_, err := stream.Replay(t.Context(), s, over)
	errorHas(t, "a replay over its window", err, "other input: Pub/Sub")
	fixture.Equal(t, "after the refusal", [][]string{{"around"}, {"live"}}, fixture.Rows(t, s, tenants))
	fixture.Must(stream.Replay(t.Context(), s, over, stream.Replace(true)))(t)
	fixture.Equal(t, "with consent", [][]string{{"around"}, {"over"}}, fixture.Rows(t, s, tenants))
}
