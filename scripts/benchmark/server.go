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
	"strings"
	"syscall"
)

// server is a running tallyline serve.
type server struct {
	stream  // for its memory
	address string
}

func (r *rig) withServer(ctx context.Context, dir string, do func(*server) error) error {
	s := &server{
		stream: stream{Cmd: exec.CommandContext(ctx, r.product, "serve", "--listen", "127.0.0.1:0", "--timeout", "2m")},
	}
	s.Dir, s.Stderr = dir, os.Stderr
	stdout, err := s.StdoutPipe()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		return err
	}
	first, err := bufio.NewReader(stdout).ReadString('\n')
	_, s.address, _ = strings.Cut(strings.TrimSpace(first), " is at ")
	if err == nil {
		err = do(s)
	}
	return errors.Join(err, s.Process.Signal(syscall.SIGTERM), s.Wait())
}

func (s *server) get(path string) ([]byte, error) {
	response, err := http.Get(s.address + "/api/v1/" + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, body)
	}
	return body, err
}
