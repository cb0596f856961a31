package main

import (
	"bytes"
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tallyline": main}) }

func TestScenarios(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: withOutputChecks(t, "../../testdata/scenarios"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "gzip-half": gzipHalf, "run-id": runID,
		},
	})
}

// exits CODE ARGS... runs tallyline, and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := "exit status 0"
	if err := ts.Exec("tallyline", args[1:]...); err != nil {
		status = err.Error()
	}
	if status != "exit status "+args[0] {
		ts.Fatalf("got %s, want %s", status, args[0])
	}
}

// gzip-half FROM TO writes a compressed copy that is cut short.
func gzipHalf(ts *testscript.TestScript, _ bool, args []string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	ts.Check(w.Close())
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), packed.Bytes()[:packed.Len()/2], 0o666))
}

// run-id NAME sets a variable to the id in the last summary.
func runID(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.Fields(ts.ReadFile("stdout"))[1])
}
