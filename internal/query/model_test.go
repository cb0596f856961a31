package query_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/query"
	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/quiz"
	"tallyline/schemas/calendar"
)

func TestMain(m *testing.M) { fixture.Main(m, 1) }

func TestAnswersEqualTheModels(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := fixture.Setup(t, quiz.Config())
		input := func(path string) run.Input { return fixture.Must(run.OpenInput([]string{path}, 0))(t) }
		quiz.Run(t, random, quiz.Site{
			Warehouse: s.Warehouse,
			Questions: 3,
			Askers:    map[string]query.Options{"by SQL": {Brief: true}, "from memory": {}},
			Replay:    func(path string) { fixture.Must(stream.Replay(t.Context(), s, input(path)))(t) },
			Backfill: func(path string, from, to time.Time) {
				span := calendar.Span{From: from.UnixNano(), To: to.UnixNano()}
				fixture.Must(backfill.Run(t.Context(), s, backfill.Options{Input: input(path), Range: span}))(t)
			},
		})
	})
}
