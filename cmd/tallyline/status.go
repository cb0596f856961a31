package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"tallyline/io/notice"

	"tallyline/internal/stream"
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
	line := fmt.Sprintf("%s/s  lag %s  read %s  duplicates %s  late %s  rejects %s",
		humanize.Comma(int64(float64(s.Read-b.shown.Read)/elapsed.Seconds())), lag, humanize.Comma(s.Read),
		humanize.Comma(s.Duplicate+s.Conflict), humanize.Comma(s.Late+s.Missed), humanize.Comma(s.Rejected))
	b.shown, b.shownAt = s, time.Now()
	if b.terminal {
		fmt.Fprint(b.out, eraseLine, line)
	} else {
		fmt.Fprintln(b.out, b.shownAt.UTC().Format(time.RFC3339), "Streaming:", line)
	}
}

// serve answers Prometheus. The metrics are counts and times only, and name no tenant.
func (b *statusBoard) serve(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", b.writeMetrics)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second, WriteTimeout: 5 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	notice.Printf("Metrics are at http://%s/metrics", listener.Addr())
	return func() { _ = server.Close() }, nil
}

func (b *statusBoard) writeMetrics(w http.ResponseWriter, _ *http.Request) {
	b.mutex.Lock()
	s := b.latest
	b.mutex.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	describe := func(name, kind, help string) { fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind) }
	describe("tallyline_records_read_total", "counter", "Records read since the stream started.")
	fmt.Fprintln(w, "tallyline_records_read_total", s.Read)
	describe("tallyline_records_total", "counter", "Records by what became of them.")
	for name, n := range s.All() {
		if name != "read" {
			fmt.Fprintf(w, "tallyline_records_total{disposition=%q} %d\n", name, n)
		}
	}
	if !s.Mark.IsZero() {
		describe("tallyline_watermark_timestamp_seconds", "gauge", "The arrival time up to which the stream has read everything.")
		fmt.Fprintln(w, "tallyline_watermark_timestamp_seconds", s.Mark.Unix())
	}
}
