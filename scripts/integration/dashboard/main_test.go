//go:build integration

// Package dashboard drives the built program's dashboard in headless Chromium:
//
//	scripts/with-chromium go test -tags integration ./scripts/integration/dashboard
package dashboard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var program string

func TestMain(m *testing.M) {
	if os.Getenv("CHROMIUM") == "" {
		fmt.Println("CHROMIUM is not set; run this through scripts/with-chromium")
		os.Exit(1)
	}
	dir, err := os.MkdirTemp("", "tallyline-dashboard-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "tallyline")
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", program, "../../../cmd/tallyline").
		CombinedOutput(); err != nil {
		panic(string(out))
	}
	m.Run()
}

// commandsIn returns a maker of commands that run in a folder, with no token but the test's own.
func commandsIn(t *testing.T, dir string) func(args ...string) *exec.Cmd {
	return func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "TALLYLINE_TOKEN=")
		cmd.Stderr = t.Output()
		return cmd
	}
}
