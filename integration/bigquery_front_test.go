//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var skipAnalyzer = flag.Bool("skip-analyzer", false, "spare the long first build of the GoogleSQL analyzer")

// front stands before the emulator's REST API. It records the requests that define tables or hold
// SQL, and lets a test answer in the emulator's place.
type front struct {
	emulator *httputil.ReverseProxy

	mutex     sync.Mutex
	requests  bytes.Buffer
	intercept interceptor
}

// interceptor reports whether it has answered the request.
type interceptor func(w http.ResponseWriter, r *http.Request, body string) bool

func newFront(t *testing.T) *front {
	const variable = "BIGQUERY_EMULATOR_HOST"
	newSite(t, "", variable, "BIGQUERY_EMULATOR_GRPC_HOST")
	f := &front{emulator: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Getenv(variable)})}
	f.emulator.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	t.Setenv(variable, server.Listener.Addr().String())
	return f
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the emulator refuses one that is cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	f.mutex.Lock()
	if json.Valid(body) {
		line, _ := json.Marshal(struct {
			Path string
			Body json.RawMessage
		}{r.URL.Path, body})
		f.requests.Write(append(line, '\n'))
	}
	intercept := f.intercept
	f.mutex.Unlock()
	if intercept == nil || !intercept(w, r, string(body)) {
		f.emulator.ServeHTTP(w, r)
	}
}

func (f *front) setInterceptor(intercept interceptor) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.intercept = intercept
}

// once intercepts the next request that holds some text. The result reports whether that came.
func (f *front) once(text string, answer http.HandlerFunc) (happened func() bool) {
	unused := make(chan struct{}, 1)
	unused <- struct{}{}
	f.setInterceptor(func(w http.ResponseWriter, r *http.Request, body string) bool {
		if !strings.Contains(body, text) {
			return false
		}
		select {
		case <-unused:
			answer(w, r)
			return true
		default:
			return false
		}
	})
	return func() bool { return len(unused) == 0 }
}

// failedJob answers as BigQuery does for a job that is done, and has failed.
func failedJob(reason, message string) http.HandlerFunc {
	type object = map[string]any
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(object{
			"jobReference": object{"projectId": "test-project", "jobId": "failed"},
			"status":       object{"state": "DONE", "errorResult": object{"reason": reason, "message": message}},
		})
	}
}

// analyze hands what was recorded to the real GoogleSQL analyzer.
func (f *front) analyze(t *testing.T) {
	if *skipAnalyzer {
		t.Skip("-skip-analyzer was given")
	}
	path := filepath.Join(t.TempDir(), "requests.jsonl")
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err := os.WriteFile(path, f.requests.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	// Vet would take as long again over the analyzer's generated code.
	cmd := exec.CommandContext(t.Context(), "go", "test", "-C", "../scripts/analyzer", "-vet=off", "-count=1", "-v", ".", "-requests", path)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
}
