package pipelines_test

import (
	"strings"
	"testing"
	"time"

	"tallyline/internal/model"
	"tallyline/pipelines"
)

func TestAReplayLeavesWhatAStreamCountedFromPubSub(t *testing.T) {
	newTopic(t)
	s, dir := newSetup(t, 1), t.TempDir()
	atOnce := func(pipelines.Status) bool { return true }
	record(t, dir, nil, time.Time{})
	streamUntil(t, s, dir, atOnce)
	record(t, dir, []model.Record{callAt("live", "1", time.Minute, time.Minute)}, model.Start.Add(time.Hour))
	streamUntil(t, s, dir, atOnce)
	const tenants = "SELECT DISTINCT tenant_id FROM usage_fast ORDER BY 1"

	around := []model.Record{callAt("around", "2", 0, 0), callAt("around", "3", 2*time.Minute, 2*time.Minute)}
	must(s.Replay(t.Context(), inputOf(t, oneFile(t, around))))(t)
	equal(t, "after a replay around its window", [][]string{{"around"}, {"live"}}, rows(t, s, tenants))

	over := inputOf(t, oneFile(t, []model.Record{callAt("over", "4", time.Minute, time.Minute)}))
	_, err := s.Replay(t.Context(), over)
	if err == nil || !strings.Contains(err.Error(), "other input: Pub/Sub") {
		t.Fatalf("a replay over its window gave %v", err)
	}
	equal(t, "after the refusal", [][]string{{"around"}, {"live"}}, rows(t, s, tenants))
	must(s.ReplayReplacing(t.Context(), over))(t)
	equal(t, "with consent", [][]string{{"around"}, {"over"}}, rows(t, s, tenants))
}
