//go:build integration

package integration

import (
	"testing"
	"time"

	"tallyline/internal/query"
	"tallyline/internal/testkit/quiz"
	"tallyline/io/warehouse/locate"
)

func TestBigQueryAnswersAsTheModelDoes(t *testing.T) {
	bigQueryLane.join(t)
	s := newSite(t, quiz.Config())
	s.warehouse = newDataset(t)
	house, err := locate.Warehouse(s.warehouse)
	s.check(err)
	quiz.Run(t, s.random, quiz.Site{
		Warehouse: house, Askers: map[string]query.Options{"by SQL": {}}, Questions: 1,
		Replay: func(path string) { s.run("stream", "--replay", path) },
		Backfill: func(path string, from, to time.Time) {
			s.run("backfill", "--input", path, "--from", from.Format(time.RFC3339), "--to", to.Format(time.RFC3339))
		},
	})
}
