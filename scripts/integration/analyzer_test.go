//go:build integration

package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"tallyline/internal/testkit/conformance"
	"tallyline/io/warehouse/locate"
	"tallyline/schemas/tables"
)

var skipAnalyzer = flag.Bool("skip-analyzer", false, "spare the long first build of the GoogleSQL analyzer")

// analyzing runs the tests, and then hands all that they sent to BigQuery to the real GoogleSQL analyzer.
// That is built meanwhile, in the time that the tests spend waiting.
func analyzing(dir string, runTests func()) error {
	if *skipAnalyzer {
		runTests()
		return nil
	}
	if err := recordLayout(); err != nil {
		return err
	}
	analyzer := filepath.Join(dir, "analyzer")
	requests := filepath.Join(dir, "requests.jsonl")
	// Vet, the optimizer and debug information would each take minutes over its generated code.
	build := exec.Command("nice", "-n", "19", "go", "test", "-C", "../analyzer", "-c", "-o", analyzer,
		"-vet=off", "-gcflags=github.com/goccy/...=-N -l -dwarf=false", "-ldflags=-s -w")
	build.Stderr = os.Stderr
	if err := build.Start(); err != nil {
		return err
	}
	runTests()
	if err := errors.Join(build.Wait(), theFront.save(requests)); err != nil {
		return fmt.Errorf("preparing the analyzer: %w", err)
	}
	check := exec.Command(analyzer, "-test.v", "-requests", requests, "-views", strings.Join(tables.ViewNames(), ","))
	check.Stdout = os.Stdout
	check.Stderr = os.Stderr
	if err := check.Run(); err != nil {
		return fmt.Errorf("the GoogleSQL analyzer: %w", err)
	}
	return nil
}

// recordLayout makes a warehouse, so that the record begins with every table and view that there is.
func recordLayout() error {
	house, err := locate.Warehouse(datasetLocation())
	if err != nil {
		return err
	}
	writer, err := house.Lock(context.Background(), tables.Backfill, conformance.Settings, func(string) {})
	if err != nil {
		return err
	}
	return writer.Close()
}
