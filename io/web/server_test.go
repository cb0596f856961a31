package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tallyline/io/warehouse"
)

const token = "0123456789abcdef"

// newServer has an endpoint that gives each say back as a row. It takes a second.
func newServer(change func(*Server)) (_ http.Handler, calls *atomic.Int64) {
	calls = new(atomic.Int64)
	s := &Server{Timeout: time.Minute, Now: time.Now, Endpoints: []Endpoint{{
		Path: "echo", Columns: []Field{{Name: "said"}},
		Params: []Param{{Name: "say", Repeated: true}, {Name: "day", Type: Date}, {Name: "tenant", NotEmpty: true}},
		Answer: func(ctx context.Context, a Args) (answer Answer, _ error) {
			calls.Add(1)
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return answer, ctx.Err()
			}
			for _, said := range Page(a, a.Values["say"]) {
				if said == "fail" {
					return answer, errors.New("it broke")
				}
				said = strings.ReplaceAll(said, "bytes", "\xff")
				if said == "much" {
					said = strings.Repeat("x", LargestAnswer)
				}
				answer.Rows = append(answer.Rows, []warehouse.Cell{{Kind: warehouse.Text, Text: said}})
			}
			return answer, nil
		},
	}}}
	change(s)
	return s.Handler(), calls
}

// expect takes a request as METHOD URL, with headers as NAME: VALUE on further lines. It opens no socket.
func expect(t *testing.T, h http.Handler, request string, status int, words string) http.Header {
	t.Helper()
	lines := strings.Split(request, "\n")
	method, address, _ := strings.Cut(lines[0], " ")
	r := httptest.NewRequest(method, address, nil)
	w := httptest.NewRecorder()
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Set(name, value)
		if name == "Content-Length" {
			r.ContentLength = 1
		}
	}
	h.ServeHTTP(w, r)
	if w.Code != status || !strings.Contains(w.Body.String(), words) {
		t.Errorf("%.200s: got %d %.200s, want %d with %q", request, w.Code, w.Body, status, words)
	}
	return w.Header()
}

const echo = "GET http://localhost:8080/api/v1/echo"

func TestGuards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open, calls := newServer(func(*Server) {})
		expect(t, open, "GET http://other.example:8080/", 421, "wrong_host")
		expect(t, open, "GET http://localhost.other.example/api/v1/echo", 421, "wrong_host")
		expect(t, open, "GET http://192.0.2.1/", 421, "wrong_host")
		expect(t, open, "POST http://localhost/api/v1/echo", 405, "read_only")
		expect(t, open, echo+"\nContent-Length: 1", 400, "no body")
		expect(t, open, echo+"\nSec-Fetch-Site: cross-site", 403, "other_site")
		expect(t, open, echo+"\nSec-Fetch-Site: same-site", 403, "other_site")
		expect(t, open, "GET http://localhost/api/v1/other", 404, "openapi.json")
		if calls.Load() != 0 {
			t.Error("a refused request reached the warehouse")
		}
		expect(t, open, "GET http://[::1]:8080/\nSec-Fetch-Site: cross-site", 200, "<title>")
		header := expect(t, open, "GET http://127.0.0.1/app.js", 200, "import")
		policy := header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}

		locked, _ := newServer(func(s *Server) { s.Access = Access{Token: token, Hosts: []string{"usage.example"}} })
		for _, path := range []string{"/", "/app.js", "/api/v1/echo", "/api/v1/openapi.json"} {
			expect(t, locked, "GET http://localhost"+path, 401, "no_token")
		}
		expect(t, locked, echo+"\nAuthorization: Bearer "+token+"0", 401, "no_token")
		expect(t, locked, echo+"\nAuthorization: Basic YW55OjAxMjM0NTY3ODlhYmNkZWY=", 200, "rows") // any:token
		for host, status := range map[string]int{"Usage.Example:443": 200, "192.0.2.1": 200, "other.example": 421} {
			expect(t, locked, "GET http://"+host+"/\nAuthorization: bearer "+token, status, "")
		}
	})
}

func TestOnlyLoopbackGoesWithoutAToken(t *testing.T) {
	for address, free := range map[string]bool{
		"127.0.0.1:80": true, "127.8.0.1:0": true, "[::1]:80": true, "localhost:80": true,
		":80": false, "0.0.0.0:80": false, "[::]:80": false, "192.0.2.1:80": false, "localhost.example:80": false,
	} {
		if without, with := (Access{}).Check(
			address,
		), (Access{Token: token}).Check(address); (without == nil) != free ||
			with != nil {
			t.Errorf("%s: got %v, and with a token %v", address, without, with)
		}
	}
}

func TestRequestsAndAnswersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := newServer(func(*Server) {})
		for query, words := range map[string]string{
			"tenant=":                          "is empty",
			"tenant=a&tenant":                  "is empty",
			"sya=a":                            "no parameter",
			"day=2026-02-30":                   "a day such as",
			"day=2026-02-01&day=2026-02-02":    "too often",
			"say=%ff":                          "UTF-8",
			"say=%00":                          "NUL",
			"say=%z":                           "cannot be read",
			"limit=0":                          "from 1 to",
			"limit=50001":                      "from 1 to",
			"offset=-1":                        "whole number",
			"format=xml":                       "json, csv",
			"say=much":                         "larger than",
			"say=a&say=b&limit=1&format=csv":   "never cut",
			"say=" + strings.Repeat("x", 3000): "at most",
			strings.Repeat("say=a&", 65):       "too often",
		} {
			expect(t, h, echo+"?"+query, 400, words)
		}
		expect(t, h, echo+"?say=a&say=b&say=c&offset=1&limit=1&day=", 200, `"more":true,"rows":[{"said":"b"}]}`)
		expect(t, h, echo+"?say=bytes", 200, "\"\ufffd\"")
		expect(t, h, echo+"?format=csv&say=-1.5&say=-1%2B1&say=@a,b", 200, "said\n-1.5\n'-1+1\n\"'@a,b\"\n")

		// Two rounds of four fit into the time, and the ninth does not.
		hurried, calls := newServer(func(s *Server) { s.Timeout = 2500 * time.Millisecond })
		var all sync.WaitGroup
		for i := range 2 * mostAtOnce {
			all.Go(func() { expect(t, hurried, fmt.Sprint(echo, "?say=", i), 200, "said") })
		}
		synctest.Wait()
		if calls.Load() != mostAtOnce {
			t.Errorf("%d run at once", calls.Load())
		}
		expect(t, hurried, echo, 504, "--timeout")
		all.Wait()
	})
}

func TestLikeRequestsShareAnAnswerForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, calls := newServer(func(s *Server) { s.Cache = time.Minute })
		asked := func(want int64) {
			t.Helper()
			if calls.Swap(0) != want {
				t.Errorf("the warehouse was not asked %d times", want)
			}
		}
		var all sync.WaitGroup
		for range 10 {
			all.Go(func() { expect(t, h, echo+"?say=a&limit=5", 200, `"as_of":"2000-01-01T00:00:00Z"`) })
		}
		all.Wait()
		time.Sleep(59 * time.Second)
		expect(t, h, echo+"?limit=5&day=&say=a", 200, `"as_of":"2000-01-01T00:00:00Z"`)
		asked(1)
		time.Sleep(time.Second)
		expect(t, h, echo+"?say=a&limit=5", 200, `"as_of":"2000-01-01T00:01:01Z"`)
		expect(t, h, echo+"?say=b&limit=5", 200, `"b"`)
		asked(2)
		for range 2 {
			expect(t, h, echo+"?say=fail", 500, "it broke")
		}
		asked(2)
	})
}
