//go:build integration

// Package integration runs the built program against emulators and real runners. Start it through
// scripts/test-integration.
package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/model"
	"tallyline/io/warehouse/locate"
)

var (
	seed    = flag.Uint64("seed", rand.Uint64N(1_000_000), "decides the events and the moments of kills")
	program string
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "tallyline-integration-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "tallyline")
	if out, err := exec.Command("go", "build", "-o", program, "../cmd/tallyline").CombinedOutput(); err != nil {
		panic(string(out))
	}
	fmt.Println("-seed", *seed)
	m.Run()
}

// site is a folder with a config, in which commands run.
type site struct {
	*testing.T
	dir       string
	warehouse string
	random    *rand.Rand
	runner    []string // flags for each command that runs a pipeline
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
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name string, content []byte) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), content, 0o666))
}

func (s *site) command(args ...string) *exec.Cmd {
	if args[0] != "publish" {
		args = append(args, "--warehouse", s.warehouse)
	}
	if slices.Contains([]string{"backfill", "stream", "reconcile", "settle"}, args[0]) {
		args = slices.Insert(args, 1, s.runner...)
	}
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir, cmd.Stderr = s.dir, s.Output()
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

func (s *site) rows(sql string) [][]string {
	s.Helper()
	house, err := locate.Warehouse(s.warehouse)
	s.check(err)
	rows, err := model.Rows(s.Context(), house, sql)
	s.check(err)
	return rows
}

func (s *site) numbers(view, when string) map[model.Key]model.Number {
	s.Helper()
	house, err := locate.Warehouse(s.warehouse)
	s.check(err)
	got, err := model.Numbers(s.Context(), house, view, when)
	s.check(err)
	return got
}

func (s *site) expect(view, when string, want map[model.Key]model.Number) {
	s.Helper()
	if diff := cmp.Diff(want, s.numbers(view, when)); diff != "" || len(want) == 0 {
		s.Fatalf("%s (-want +got):\n%.4000s", view, diff)
	}
}

// await polls a query until it gives true.
func (s *site) await(sql string) {
	s.Helper()
	house, err := locate.Warehouse(s.warehouse)
	s.check(err)
	for deadline := time.Now().Add(4 * time.Minute); ; time.Sleep(time.Second) {
		rows, err := model.Rows(s.Context(), house, sql)
		if err == nil && rows[0][0] == "true" {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%s never held: %v", sql, err)
		}
	}
}
