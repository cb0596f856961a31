//go:build integration

package dashboard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chromedp/chromedp"

	"tallyline/internal/testkit/apitest"
)

// site is a warehouse whose server the browser reaches through a proxy. So a test can hold
// answers back, and start another server at the same address.
type site struct {
	*browser
	dir     string
	command func(args ...string) *exec.Cmd
	server  atomic.Pointer[url.URL]
	stop    func()
	gate    sync.RWMutex
}

func newSite(b *browser, config string) *site {
	s := &site{browser: b, dir: b.TempDir(), stop: func() {}}
	s.command = commandsIn(b.T, s.dir)
	s.serve(config)
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(s.server.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.gate.RLock()
		defer s.gate.RUnlock()
		proxy.ServeHTTP(w, r)
	}))
	b.Cleanup(front.Close)
	act(b, chromedp.Navigate(front.URL))
	return s
}

// serve starts the server, or starts it again, with a config.
func (s *site) serve(config string) {
	s.stop()
	s.write("tallyline.yaml", config)
	address, stop := apitest.Serve(s.T, s.command("serve"))
	server, err := url.Parse(address)
	s.check(err)
	s.server.Store(server)
	s.stop = stop
}

// hang leaves every request without an answer while do runs.
func (s *site) hang(do func()) {
	s.gate.Lock()
	defer s.gate.Unlock()
	do()
}

func (s *site) write(name string, lines ...string) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o666))
}

// run lets reconcile find divergence.
func (s *site) run(commands ...string) {
	s.Helper()
	for _, line := range commands {
		cmd := s.command(strings.Fields(line)...)
		err := cmd.Run()
		if err != nil && cmd.ProcessState.ExitCode() != 3 {
			s.Fatalf("%s: %v", line, err)
		}
	}
}

func event(eventType, tenant, at string, quantity int, unit string) string {
	const layout = `{"event_type":%q,"tenant_id":%q,"event_id":%q,"occurred_at":%[3]q,"quantity":%d,"unit":%q}`
	return fmt.Sprintf(layout, eventType, tenant, at, quantity, unit)
}
