//go:build integration

package integration

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"
)

// line passes connections on to a service, unless it is cut.
type line struct {
	listener net.Listener
	service  string

	mutex sync.Mutex
	whole context.Context // ends when the line is cut
	cut   context.CancelFunc
}

func (s *site) newLine(service string) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	l := &line{listener: listener, service: service}
	l.mend(s.Context())
	s.Cleanup(func() { _ = listener.Close() })
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go l.carry(caller)
		}
	}()
	return l
}

func (l *line) mend(ctx context.Context) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.whole, l.cut = context.WithCancel(ctx)
}

func (l *line) carry(caller net.Conn) {
	defer caller.Close()
	l.mutex.Lock()
	call, hangUp := context.WithCancel(l.whole)
	l.mutex.Unlock()
	defer hangUp()
	service, err := new(net.Dialer).DialContext(call, "tcp", l.service)
	if err != nil {
		return
	}
	defer service.Close()
	for _, ends := range [][2]net.Conn{{caller, service}, {service, caller}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1]) // any error ends the call
			hangUp()
		}()
	}
	<-call.Done()
}

// The producer goes on publishing, for longer than a window stays open. A watermark that followed the
// clock meanwhile would leave those events out.
func TestAPubSubOutageLosesAndMissesNothing(t *testing.T) {
	t.Parallel()
	p := newProducer(newSite(t, liveConfig, "PUBSUB_EMULATOR_HOST"))
	l := p.newLine(os.Getenv("PUBSUB_EMULATOR_HOST"))
	p.env = []string{"PUBSUB_EMULATOR_HOST=" + l.listener.Addr().String()}
	stream, stopProducing := p.stream(), p.start()
	p.await("SELECT MAX(segment) > 0 AND (SELECT COUNT(*) FROM usage_fast) > 0 FROM progress")

	l.cut()
	cutAt := time.Now()
	time.Sleep(liveWindow + liveLateness + 10*time.Second)
	limit := timestamp(cutAt.Add(time.Second))
	got := p.rows("SELECT MAX(complete_through) <= " + limit + ", MAX(complete_through) FROM progress")[0]
	if got[0] != "true" {
		t.Errorf("the line was cut at %s, but the stream is complete through %s", cutAt.UTC(), got[1])
	}
	l.mend(t.Context())
	stopProducing()
	p.finish(stream, "archive")
}
