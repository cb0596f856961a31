//go:build cgo

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tallyline/internal/testkit/apitest"
)

func TestTheAPIFollowsAWarehouseFromItsStart(t *testing.T) {
	t.Setenv(tokenVariable, "")
	dir, flags := t.TempDir(), newServeFlags()
	flags.config = filepath.Join(dir, "tallyline.yaml")
	flags.warehouse = filepath.Join(dir, "tallyline-warehouse")
	flags.address = "127.0.0.1:0"
	if err := os.WriteFile(flags.config, []byte(apitest.Config), 0o666); err != nil {
		t.Fatal(err)
	}
	server, err := flags.open()
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- server.run(ctx) }()
	defer func() {
		stop()
		if <-served != nil {
			t.Error("the server did not stop in order")
		}
	}()
	refuses := func(call string, status int, words string) {
		t.Helper()
		if got, body := apitest.Get(t, server.url(), call); got != status || !bytes.Contains(body, []byte(words)) {
			t.Errorf("%s: got %d %s, want %d with %q", call, got, body, status, words)
		}
	}
	for _, call := range []string{"runs", "usage?meter=calls&last=5m", "quotas/check?meter=calls&tenant=acme"} {
		refuses(call, http.StatusServiceUnavailable, "no_warehouse")
	}

	apitest.Make(
		t,
		dir,
		apitest.Steps,
		func(args ...string) *exec.Cmd { return exec.CommandContext(ctx, "tallyline", args...) },
	) // which TestMain provides
	apitest.Check(t, server.url())

	for call, words := range map[string]string{
		"usage?meter=nothing&last=5m":                  "is not a meter",
		"usage?meter=calls&last=soon":                  "such as 60m",
		"usage?meter=calls&last=5m&timezone=Local":     "such as UTC",
		"usage?meter=calls&last=5m&where=region":       "NAME=VALUE",
		"usage?meter=calls&last=5m&where=colour=red":   "no dimension",
		"usage?meter=calls&from=1/2/2026&to=2026-03-3": "from is a time",
		"quotas/check?meter=spend&tenant=acme":         "has no quota",
	} {
		refuses(call, http.StatusBadRequest, words)
	}

	again := [][]string{{"backfill", "--input", "events.jsonl", "--input", "lost.jsonl", "--day", "2026-03-12"}}
	apitest.Make(t, dir, again,
		func(args ...string) *exec.Cmd { return exec.CommandContext(ctx, "tallyline", args...) })
	if _, body := apitest.Get(
		t,
		server.url(),
		"divergence/status",
	); !bytes.Contains(
		body,
		[]byte(`"uncompared_days":1`),
	) {
		t.Errorf("after a backfill that is newer than the reconcile: %s", body)
	}
}

func TestServeCapsAndCachesBigQuery(t *testing.T) {
	caps := make(chan string, 10)
	fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case r.Method == http.MethodPost:
			body, _ := io.ReadAll(r.Body)
			caps <- regexp.MustCompile(`"maximumBytesBilled":"\d+"`).FindString(string(body))
			state := `{"state": "DONE"}`
			if bytes.Contains(body, []byte("FROM rejects")) {
				state = `{"state": "DONE",
				"errorResult": {"reason": "bytesBilledLimitExceeded", "message": "Too much."}}`
			}
			fmt.Fprintf(w,
				`{"jobReference": {"projectId": "p", "jobId": "j"}, "configuration": {"query": {}}, "status": %s}`,
				state)
		case strings.Contains(path, "/queries/"):
			fmt.Fprint(w,
				`{"jobComplete": true, "totalRows": "0", "schema": {"fields": [{"name": "n", "type": "INTEGER"}]}}`)
		case strings.HasSuffix(path, "/data"):
			fmt.Fprint(w, `{"totalRows": "1", "rows": [{"f": [{"v": "1"}]}]}`)
		default:
			fmt.Fprint(w, `{"schema": {"fields": [{"name": "format_version", "type": "INTEGER"}]}}`)
		}
	}))
	defer fake.Close()
	t.Setenv("BIGQUERY_EMULATOR_HOST", fake.Listener.Addr().String())
	t.Setenv(tokenVariable, "")
	t.Chdir(t.TempDir())
	if err := os.WriteFile("tallyline.yaml", []byte(apitest.Config), 0o666); err != nil {
		t.Fatal(err)
	}
	address, stop := apitest.Serve(
		t,
		exec.CommandContext(t.Context(), "tallyline", "serve", "--warehouse=bigquery://p/d",
			"--bigquery-query-bytes=20MB"),
	)
	for call, want := range map[string]int{
		"runs": http.StatusOK, "runs?kind=": http.StatusOK, "rejects": http.StatusTooManyRequests,
	} {
		if status, body := apitest.Get(t, address, call); status != want {
			t.Errorf("%s: %d %s", call, status, body)
		}
	}
	stop()
	if len(caps) != 2 || <-caps+<-caps != strings.Repeat(`"maximumBytesBilled":"20000000"`, 2) {
		t.Error("two different calls did not make two queries, each with the cap")
	}
}

// Each is refused before anything listens.
func TestServeRefusesWrongCalls(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("empty", nil, 0o666); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ token, flags, words string }{
		{"", "--listen :0", tokenVariable},
		{"", "--allow-host usage.example.com", tokenVariable},
		{"short", "", "could be guessed"},
		{"", "--token-file empty", "is empty"},
		{"", "--token secret", "unknown flag"},
		{"", "--listen 8080", "not an address"},
		{"", "--timeout 0s", "above zero"},
	} {
		t.Setenv(tokenVariable, c.token)
		var out bytes.Buffer
		if exit := execute(t.Context(), strings.Fields("serve "+c.flags), &out,
			&out); exit != exitWrongCall ||
			!strings.Contains(out.String(), c.words) {
			t.Errorf("%s: exit %d: %s", c.flags, exit, &out)
		}
	}
}
