package apitest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

// Make writes Files into a folder, and runs some of Steps there.
func Make(t *testing.T, dir string, steps [][]string, command func(args ...string) *exec.Cmd) {
	for name, text := range Files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	for _, args := range steps {
		cmd := command(args...)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		if err := cmd.Run(); err != nil && (args[0] != "reconcile" || cmd.ProcessState.ExitCode() != 3) {
			t.Fatalf("%v: %v", args, err)
		}
	}
}

var announcement = regexp.MustCompile(`The dashboard is at (http://127\.0\.0\.1:\d+)`)

// Serve starts a command, which has the test's context, on a free port of loopback. stop expects a clean exit.
func Serve(t *testing.T, cmd *exec.Cmd) (address string, stop func()) {
	cmd.Args = append(cmd.Args, "--listen", "127.0.0.1:0")
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end has killed it, unless it was stopped
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if match := announcement.FindStringSubmatch(lines.Text()); match != nil {
			return match[1], func() {
				must(t, cmd.Process.Signal(syscall.SIGTERM))
				_, _ = io.Copy(io.Discard, output) // Wait says what went wrong
				must(t, cmd.Wait())
			}
		}
	}
	t.Fatalf("%v ended before it served", cmd.Args)
	return "", nil
}
