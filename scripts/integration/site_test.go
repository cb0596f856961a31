//go:build integration

package integration

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/locate"
)

// A lane runs its tests one at a time, beside those of other lanes and those that only wait.
type lane struct{ turn sync.Mutex }

// A job that shares Flink with another has neither FLINK_REST_URL nor the log to itself.
var prismLane, flinkLane, bigQueryLane lane

func (l *lane) join(t *testing.T) {
	t.Parallel()
	l.turn.Lock()
	t.Cleanup(l.turn.Unlock)
}

// site is a folder with a config, in which commands run.
type site struct {
	*testing.T
	dir       string
	warehouse string
	random    *rand.Rand
	runner    []string // flags for each command that runs a pipeline
	env       []string // variables that commands get beside the test's own
}

// newSite fails without the named variables, lest a client go looking for the real service.
func newSite(t *testing.T, config string, needs ...string) *site {
	for _, variable := range needs {
		if os.Getenv(variable) == "" {
			t.Fatalf("%s is not set; run scripts/test-integration", variable)
		}
	}
	s := &site{T: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(*seed, 0))}
	s.warehouse = filepath.Join(s.dir, "warehouse")
	s.write("tallyline.yaml", []byte(config))
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name string, content []byte) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), content, 0o666))
}

func (s *site) command(args ...string) *exec.Cmd {
	if args[0] != "publish" && args[0] != "correct" {
		args = append(args, "--warehouse", s.warehouse)
	}
	if slices.Contains([]string{"backfill", "stream", "reconcile", "settle"}, args[0]) {
		args = slices.Insert(args, 1, s.runner...)
	}
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir = s.dir
	cmd.Env = slices.Concat(os.Environ(), []string{"XDG_CACHE_HOME=" + filepath.Join(s.dir, ".cache")}, s.env)
	cmd.Stderr = s.Output()
	return cmd
}

func (s *site) run(args ...string) string {
	s.Helper()
	out, err := s.command(args...).Output()
	if err != nil {
		s.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (s *site) house() warehouse.Warehouse {
	house, err := locate.Warehouse(s.warehouse)
	s.check(err)
	return house
}

func (s *site) rows(sql string) [][]string {
	s.Helper()
	rows, err := model.Rows(s.Context(), s.house(), sql)
	s.check(err)
	return rows
}

func (s *site) numbers(view, when string) map[model.Key]model.Number {
	s.Helper()
	got, err := model.Numbers(s.Context(), s.house(), view, when)
	s.check(err)
	return got
}

func (s *site) expect(view, when string, want map[model.Key]model.Number) {
	s.Helper()
	if diff := cmp.Diff(want, s.numbers(view, when)); diff != "" || len(want) == 0 {
		s.Fatalf("%s (-want +got):\n%.4000s", view, diff)
	}
}

// timestamp spells a time in SQL, to the second.
func timestamp(t time.Time) string { return "TIMESTAMP '" + t.UTC().Format(time.DateTime) + "'" }

// patience is how long a test waits for what takes seconds on an idle machine.
const patience = 5 * time.Minute

// await polls a query until it gives true.
func (s *site) await(sql string) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		rows, err := model.Rows(s.Context(), s.house(), sql)
		if err == nil && rows[0][0] == "true" {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%s never held: %v, %v", sql, rows, err)
		}
	}
}

// until polls a condition.
func (s *site) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited in vain until %s", what)
		}
	}
}

func (s *site) worker() string {
	s.check(buildWorker())
	return program + "-worker"
}
