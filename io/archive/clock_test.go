package archive_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/io/archive"
	"tallyline/io/files"
)

// leap adds segments whose marks are ahead of start. The second has a message.
func leap(t *testing.T, a *archive.Archive, ahead time.Duration, published time.Time) {
	head, err := a.Head()
	check(t, err)
	for _, messages := range [][]files.Message{nil, {message("16", published)}, nil} {
		head, err = a.Append(head, start.Add(ahead).UnixNano(), messages)
		check(t, err)
	}
}

func TestRewindTakesBackMarksAndKeepsMessages(t *testing.T) {
	now := start.Add(-time.Hour)
	// The false marks are in a file that also has true ones, and then in another folder.
	for _, ahead := range []time.Duration{0, 30 * 24 * time.Hour} {
		a := create(t, threeDays(t))
		before, err := a.Head()
		check(t, err)
		leap(t, a, ahead, now)
		if a.CheckClock(now) == nil {
			t.Error("a mark in the future passes")
		}
		check(t, a.Rewind(now))
		head, err := a.Head()
		check(t, err)
		if head.Number != 18 || head.Mark != before.Mark+int64(3*time.Millisecond) || head.Newest != now.UnixNano() {
			t.Errorf("the head is %+v, after %+v", head, before)
		}
		expectMessages(t, a.Dir, everyMessage+" 16")
	}
}

func TestAKilledRewindIsFinishedByTheNext(t *testing.T) {
	a := create(t, threeDays(t))
	leap(t, a, 30*24*time.Hour, start)
	expectMessages(t, a.Dir, everyMessage+" 16")
	future := filepath.Join(a.Dir, "2026-04-11")
	kept := t.TempDir()
	check(t, os.CopyFS(kept, os.DirFS(future)))
	check(t, a.Rewind(start))

	check(t, os.CopyFS(future, os.DirFS(kept))) // as if the old file had yet to be removed
	check(t, a.Check())
	check(t, a.Rewind(start))
	check(t, a.CheckClock(start))
	expectMessages(t, a.Dir, everyMessage+" 16")
}

func TestAClockThatIsBehindRewindsNothing(t *testing.T) {
	a := create(t, threeDays(t))
	before, err := a.Head()
	check(t, err)
	if err := a.Rewind(start.AddDate(0, -1, 0)); err == nil || !strings.Contains(err.Error(), "set the clock") {
		t.Errorf("got %v", err)
	}
	if head, err := a.Head(); head != before {
		t.Errorf("the head is %+v, %v; want %+v", head, err, before)
	}
}
