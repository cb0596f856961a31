package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// stream is a running tallyline stream --subscription.
type stream struct {
	*exec.Cmd
	metrics string
}

// clicksFolder makes a folder with the config of the workload clicks, and some more settings.
func (r *rig) clicksFolder(settings string) (string, error) {
	dir, err := os.MkdirTemp(r.work, "live-")
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, "tallyline.yaml"),
		[]byte(workload{name: "clicks"}.file(".yaml")+settings), 0o666)
}

// startStream shortens the fast horizon, so that memory can be seen to level off.
func (r *rig) startStream(ctx context.Context, f *feed) (*stream, error) {
	dir, err := r.clicksFolder("dedup: {fastHorizon: 2m}\n")
	if err != nil {
		return nil, err
	}
	return r.startStreamIn(ctx, dir, f)
}

func (r *rig) startStreamIn(ctx context.Context, dir string, f *feed) (*stream, error) {
	s := &stream{
		Cmd: exec.CommandContext(ctx, r.product, "stream", "--subscription", f.subscription, "--archive",
			"archive", "--metrics", "127.0.0.1:0"),
	}
	s.Dir = dir
	stderr, err := s.StderrPipe()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, err
	}
	log := bufio.NewReader(stderr)
	first, _ := log.ReadString('\n') // a fault shows in what it says
	_, s.metrics, _ = strings.Cut(strings.TrimSpace(first), "Metrics are at ")
	if s.metrics == "" {
		return nil, fmt.Errorf("the stream said: %s", first)
	}
	go io.Copy(os.Stderr, log) //nolint:errcheck // it ends with the stream
	return s, nil
}

func numberIn(text []byte, pattern string) (int64, error) {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("nothing matches %s", pattern)
	}
	return strconv.ParseInt(string(match[1]), 10, 64)
}

// counted returns how many distinct clicks have passed dedup.
func (s *stream) counted() (int64, error) {
	response, err := http.Get(s.metrics)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	return numberIn(text, `disposition="counted"} (\d+)`)
}

func (s *stream) residentMB() int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid)) // only Linux has it
	kilobytes, _ := numberIn(status, `VmRSS:\s+(\d+)`)
	return kilobytes / 1000
}

// stop fails unless the fast numbers hold each of the feed's clicks once.
func (r *rig) stop(ctx context.Context, s *stream, f *feed) error {
	if err := errors.Join(s.Process.Signal(syscall.SIGTERM), s.Wait()); err != nil {
		return err
	}
	sum, err := r.tallyline(ctx, s.Dir, "query", "--format", "csv", "SELECT sum(value) AS clicks FROM usage_fast")
	if want := fmt.Sprintf("clicks\n%d\n", f.distinct); err == nil && string(sum.stdout) != want {
		err = fmt.Errorf("usage_fast has %q, not %q", sum.stdout, want)
	}
	return errors.Join(err, f.close(ctx))
}
