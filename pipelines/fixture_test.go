package pipelines_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/fixture"
	"tallyline/internal/model"
	"tallyline/pipelines"
	"tallyline/pipelines/runner"
)

func TestMain(m *testing.M) { fixture.Main(m, 4) }

// Short names for what nearly every test uses.
var check, eachSeed = fixture.Check, fixture.EachSeed

func must[T any](value T, err error) func(*testing.T) T { return fixture.Must(value, err) }

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(divergent{})); diff != "" {
		t.Fatalf("%s (-want +got):\n%.4000s", what, diff)
	}
}

// sharded is Prism with as many keys as a cluster would have.
type sharded struct {
	runner.Prism
	shards int
}

func (s sharded) Shards() int { return s.shards }

// newSetup has an empty warehouse and the model's config.
func newSetup(t *testing.T, shards int) pipelines.Setup {
	s := fixture.Setup(t, model.Config)
	s.Runner = sharded{shards: shards}
	return s
}

func inputOf(t *testing.T, paths ...string) pipelines.Input {
	return must(pipelines.OpenInput(paths, 1))(t)
}

func oneFile(t *testing.T, records []model.Record) string {
	path := filepath.Join(t.TempDir(), "events.jsonl")
	check(t, os.WriteFile(path, model.Lines(records), 0o666))
	return path
}

func scattered(t *testing.T, random *rand.Rand, records []model.Record) string {
	dir := t.TempDir()
	check(t, model.Scatter(random, dir, records))
	return dir
}

func backfill(t *testing.T, s pipelines.Setup, paths ...string) *pipelines.Summary {
	t.Helper()
	return must(s.Backfill(t.Context(), pipelines.BackfillOptions{Input: inputOf(t, paths...)}))(t)
}

func windows(t *testing.T, s pipelines.Setup, view string) map[model.Key]model.Number {
	t.Helper()
	return must(model.Numbers(t.Context(), s.Warehouse, view, "window_start"))(t)
}

func rows(t *testing.T, s pipelines.Setup, sql string) [][]string {
	t.Helper()
	return must(model.Rows(t.Context(), s.Warehouse, sql))(t)
}

func countsOf(s *pipelines.Summary) model.Counts {
	return model.Counts{
		Read: s.Read, Counted: s.Counted, Duplicate: s.Duplicate, Conflict: s.Conflict, Corrected: s.Corrected,
		Unmatched: s.Unmatched, Rejected: s.Rejected, Late: s.Late,
	}
}
