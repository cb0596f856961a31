//go:build cgo

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	// A step is a block of commands, and the block after it if they print anything.
	tutorialStep = regexp.MustCompile("```sh\n([^`]*)```\n(?:\n```text\n([^`]*)```)?")
	runIDSuffix  = regexp.MustCompile(`(-\d{6})-\w{4}\b`)
)

// TestMain has put tallyline on the PATH.
func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	dir, blocks := t.TempDir(), 0
	for _, step := range tutorialStep.FindAllStringSubmatch(string(page), -1) {
		commands, shown := step[1], step[2]
		blocks += strings.Count(step[0], "```")
		shell := exec.CommandContext(t.Context(), "sh", "-ec", commands)
		shell.Dir = dir
		printed, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s%v:\n%s", commands, err, printed)
		}
		want := runIDSuffix.ReplaceAllString(shown, "$1")
		got := runIDSuffix.ReplaceAllString(string(printed), "$1")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s(-shown +printed):\n%s", commands, diff)
		}
	}
	if blocks == 0 || blocks != strings.Count(string(page), "```") {
		t.Error("the page has blocks that were neither run nor compared")
	}
}
