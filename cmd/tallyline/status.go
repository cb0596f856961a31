package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"tallyline/internal/stream"
	"tallyline/io/notice"
)

// statusBoard shows a live stream's status: on a terminal in one line that changes, and else in a
// line every ten seconds.
type statusBoard struct {
	out      io.Writer
	terminal bool

	mutex         sync.Mutex
	latest, shown stream.Status
	shownAt       time.Time
}

const eraseLine = "\r\x1b[K"

func newStatusBoard(out io.Writer) *statusBoard {
	b := &statusBoard{out: out, terminal: isTerminal(out), shownAt: time.Now()}
	notice.SendTo(b)
	return b
}

// Write puts a notice in place of the status line.
func (b *statusBoard) Write(line []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.terminal {
		fmt.Fprint(b.out, eraseLine)
	}
	_, err := fmt.Fprint(b.out, printableLines(string(line)))
	return len(line), err
}

func (b *statusBoard) end() { _, _ = b.Write(nil) }

func (b *statusBoard) update(s stream.Status) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	first := b.latest.RunID == ""
	elapsed := time.Since(b.shownAt)
	b.latest = s
	if !b.terminal && !first && elapsed < 10*time.Second {
		return
	}
	lag := "unknown"
	if !s.Mark.IsZero() {
		lag = time.Since(s.Mark).Round(time.Second).String()
	}
	perSecond := float64(s.Read-b.shown.Read) / elapsed.Seconds()
	line := fmt.Sprintf("%s/s  lag %s  read %s  duplicates %s  late %s  rejects %s",
		humanize.Comma(int64(perSecond)),
		lag,
		humanize.Comma(s.Read),
		humanize.Comma(s.Duplicate+s.Conflict),
		humanize.Comma(s.Late+s.Missed),
		humanize.Comma(s.Rejected))
	b.shown, b.shownAt = s, time.Now()
	if b.terminal {
		fmt.Fprint(b.out, eraseLine, line)
	} else {
		fmt.Fprintln(b.out, b.shownAt.UTC().Format(time.RFC3339), "Streaming:", line)
	}
}

// serve answers Prometheus at an address, until stop is called.
func (b *statusBoard) serve(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", stream.Metrics(b.status))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second, WriteTimeout: 5 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	notice.Printf("Metrics are at http://%s/metrics", listener.Addr())
	return func() { _ = server.Close() }, nil
}

func (b *statusBoard) status() stream.Status {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.latest
}
