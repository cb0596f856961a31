//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"

	"tallyline/internal/testkit/conformance"
)

// front stands before the emulator's REST API. It records the requests that define tables or hold
// SQL, and lets a test answer in the emulator's place.
type front struct {
	emulator *httputil.ReverseProxy

	mutex    sync.Mutex
	requests bytes.Buffer
	faults   map[string]*fault // by dataset
}

// fault answers a request that holds some text.
type fault struct {
	text   string
	answer http.HandlerFunc
}

// theFront takes the requests of all tests, so that the analyzer sees all SQL. It is nil without the emulator.
var theFront *front

func startFront() (stop func(), err error) {
	const variable = "BIGQUERY_EMULATOR_HOST"
	theFront = &front{
		emulator: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Getenv(variable)}),
		faults:   map[string]*fault{},
	}
	theFront.emulator.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		w.WriteHeader(http.StatusBadGateway)
	}
	// The emulator hangs up on idle connections, which may cross a request.
	theFront.emulator.Transport = &http.Transport{DisableKeepAlives: true}
	server := httptest.NewServer(theFront)
	return server.Close, os.Setenv(variable, server.Listener.Addr().String())
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the emulator refuses one that is cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	f.note(r.URL.Path, body).ServeHTTP(w, r)
}

// note records a request, and returns who is to answer it.
func (f *front) note(path string, body []byte) http.Handler {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if json.Valid(body) {
		line, _ := json.Marshal(struct {
			Path string
			Body json.RawMessage
		}{path, body})
		f.requests.Write(append(line, '\n'))
	}
	for dataset, fault := range f.faults {
		if bytes.Contains(body, []byte(dataset)) && bytes.Contains(body, []byte(fault.text)) {
			delete(f.faults, dataset)
			return fault.answer
		}
	}
	return f.emulator
}

// once intercepts a warehouse's next request that holds some text. The result reports whether that came.
func (f *front) once(h *conformance.House, text string, answer http.HandlerFunc) (happened func() bool) {
	dataset := datasetOf(h).DatasetID
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.faults[dataset] = &fault{text, answer}
	return func() bool {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		return f.faults[dataset] == nil
	}
}

func (f *front) save(path string) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return os.WriteFile(path, f.requests.Bytes(), 0o666)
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
