package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// outputIndent sets what a command prints apart from the commands of a scenario.
const outputIndent = "    "

// withOutputChecks copies the scenarios of a folder for testscript, which can compare output only
// with a file. Each indented block under a command becomes such a file, and lines keep their numbers.
func withOutputChecks(t *testing.T, dir string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	copies := t.TempDir()
	for _, path := range paths {
		scenario, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		moveOutputToFiles(scenario)
		err = os.WriteFile(filepath.Join(copies, filepath.Base(path)), txtar.Format(scenario), 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	return copies
}

func moveOutputToFiles(scenario *txtar.Archive) {
	var script strings.Builder
	number, inBlock := 0, false
	for line := range strings.Lines(string(scenario.Comment)) {
		number++
		output, indented := strings.CutPrefix(line, outputIndent)
		switch {
		case !indented:
			script.WriteString(line)
		case inBlock:
			last := &scenario.Files[len(scenario.Files)-1]
			last.Data = append(last.Data, output...)
			script.WriteString("\n")
		default:
			name := fmt.Sprintf(".expected/line-%d", number)
			scenario.Files = append(scenario.Files, txtar.File{Name: name, Data: []byte(output)})
			script.WriteString("cmpenv stdout $WORK/" + name + "\n")
		}
		inBlock = indented
	}
	scenario.Comment = []byte(script.String())
}
