package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// rig is the folder and the programs that all benchmarks share.
type rig struct {
	options
	work          string
	self, product string // the paths of this program and of tallyline
}

func newRig(o options) (*rig, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	parent := os.TempDir()
	if o.dir != "" {
		parent = o.dir
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp(parent, "tallyline-bench-")
	return &rig{options: o, work: work, self: self, product: filepath.Join(work, "tallyline")}, err
}

func (r *rig) close() error {
	if r.dir != "" {
		progress("The files are in %s.", r.work)
		return nil
	}
	return os.RemoveAll(r.work)
}

func (r *rig) build(ctx context.Context) error {
	progress("Building tallyline.")
	_, err := measure(ctx, r.source, "go", "build", "-o", r.product, "./cmd/tallyline")
	return err
}

func (r *rig) tallyline(ctx context.Context, dir string, args ...string) (sample, error) {
	return measure(ctx, dir, r.product, args...)
}

// sample is one run of a process.
type sample struct {
	wall      time.Duration
	peakBytes int64
	stdout    []byte
}

// measure runs a program in dir. A program that exits with an error has a sample too.
func measure(ctx context.Context, dir, program string, args ...string) (sample, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	start := time.Now()
	err := cmd.Run()
	s := sample{wall: time.Since(start), stdout: stdout.Bytes()}
	if cmd.ProcessState != nil {
		s.peakBytes = peakBytes(cmd.ProcessState)
	}
	if err != nil {
		return s, fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), args[0], err, strings.TrimSpace(stderr.String()))
	}
	return s, nil
}

// peakBytes returns a process's peak resident memory. On Linux a child starts with its parent's
// peak, so this process must stay small: it leaves all work on data to its children.
func peakBytes(state *os.ProcessState) int64 {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	switch {
	case !ok:
		return 0
	case runtime.GOOS == "darwin":
		return usage.Maxrss
	}
	return usage.Maxrss << 10
}
