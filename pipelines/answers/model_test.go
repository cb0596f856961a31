package answers_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"tallyline/internal/fixture"
	"tallyline/internal/quiz"
	"tallyline/pipelines"
	"tallyline/pipelines/answers"
	"tallyline/schemas/calendar"
)

func TestMain(m *testing.M) { fixture.Main(m, 1) }

func TestAnswersEqualTheModels(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := fixture.Setup(t, quiz.Config())
		input := func(path string) pipelines.Input { return fixture.Must(pipelines.OpenInput([]string{path}, 0))(t) }
		quiz.Run(t, random, quiz.Site{
			Warehouse: s.Warehouse, Questions: 3,
			Askers: map[string]answers.Options{"by SQL": {Brief: true}, "from memory": {}},
			Replay: func(path string) { fixture.Must(s.Replay(t.Context(), input(path)))(t) },
			Backfill: func(path string, from, to time.Time) {
				fixture.Must(s.Backfill(t.Context(), pipelines.BackfillOptions{Input: input(path), Range: calendar.Span{From: from.UnixNano(), To: to.UnixNano()}}))(t)
			},
		})
	})
}
