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
	"sync"
	"testing"
)

var (
	seed  = flag.Uint64("seed", rand.Uint64N(1_000_000), "decides the events and the moments of kills")
	given = flag.String("program", "",
		"the absolute `path` of a build to test, with a static one at path-worker (default: build them)")
	program string
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runTests(m); err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	dir, err := os.MkdirTemp("", "tallyline-integration-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program = *given
	if program == "" {
		program = filepath.Join(dir, "tallyline")
		if err := build(program); err != nil {
			return err
		}
	}
	fmt.Println("-seed", *seed)
	if os.Getenv("BIGQUERY_EMULATOR_HOST") == "" {
		m.Run()
		return nil
	}
	stop, err := startFront()
	if err != nil {
		return err
	}
	defer stop()
	return analyzing(dir, func() { m.Run() })
}

func build(path string, env ...string) error {
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "../../cmd/tallyline")
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// buildWorker makes the program without cgo, as a cluster gets it.
var buildWorker = sync.OnceValue(func() error {
	if *given != "" {
		return nil
	}
	return build(program+"-worker", "CGO_ENABLED=0")
})
