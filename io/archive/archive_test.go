package archive_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/io/archive"
	"tallyline/io/files"
)

var start = time.Date(2026, 3, 12, 23, 59, 58, 0, time.UTC)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, dir string) *archive.Archive {
	a, err := archive.Create(dir)
	check(t, err)
	return a
}

func message(id string, at time.Time) files.Message {
	return files.Message{
		ID:           id,
		PublishTime:  at,
		Attributes:   map[string]string{"from": id},
		Data:         []byte("\xff" + id),
		Subscription: "s",
	}
}

func messagesIn(t *testing.T, reader *files.Reader) (messages []files.Message) {
	check(t, reader.Each(func(chunk *files.Chunk) error {
		return chunk.Each(func(record *files.Record) error {
			messages = append(messages, *record.Message)
			return nil
		})
	}))
	return messages
}

// sealedMessages reads the archive as a backfill does.
func sealedMessages(t *testing.T, a *archive.Archive) (messages []files.Message, names []string) {
	_, err := a.Seal()
	check(t, err)
	found, err := files.Match([]string{a.Dir})
	check(t, err)
	for _, file := range found {
		reader, err := files.Open(file.Path, files.Hints{})
		check(t, err)
		messages = append(messages, messagesIn(t, reader)...)
		names = append(names, strings.TrimPrefix(file.Path, a.Dir))
		reader.Close()
	}
	return messages, names
}

func TestSegmentsReadTheSameBeforeAndAfterSealing(t *testing.T) {
	a := create(t, filepath.Join(t.TempDir(), "new", "archive"))
	var head archive.Segment
	var want []files.Message
	for i := range 4 {
		at := start.Add(time.Duration(i) * time.Second)
		want = append(want, message(fmt.Sprint(i), at))
		var err error
		head, err = a.Append(head, at.UnixNano(), want[i:])
		check(t, err)
	}
	readAll := func(from int64) (got []files.Message) {
		cursor := a.NewCursor()
		defer cursor.Close()
		for from <= head.Number {
			segment, reader, err := cursor.Read(from)
			check(t, err)
			got = append(got, messagesIn(t, reader)...)
			from = segment.Number + 1
		}
		return got
	}
	journal := readAll(1)
	sealed, names := sealedMessages(t, a)
	got := [][]files.Message{journal, sealed, readAll(1)}
	if diff := cmp.Diff([][]files.Message{want, want, want}, got); diff != "" {
		t.Error(diff)
	}
	wantNames := []string{"/2026-03-12/235958-000000000001.avro", "/2026-03-13/000000-000000000003.avro"}
	if diff := cmp.Diff(wantNames, names); diff != "" {
		t.Error(diff)
	}

	check(t, os.RemoveAll(filepath.Join(a.Dir, "2026-03-12")))
	if diff := cmp.Diff(want[2:], readAll(1)); diff != "" {
		t.Errorf("after pruning: %s", diff)
	}
	if reopened, err := create(t, a.Dir).Head(); reopened != head {
		t.Errorf("the head is %+v, %v; want %+v", reopened, err, head)
	}
}

func TestRivalWritersAndSealersLoseNothing(t *testing.T) {
	a := create(t, t.TempDir())
	var want []string
	var group sync.WaitGroup
	for writer := range 3 {
		ids := make([]string, 40)
		for i := range ids {
			ids[i] = fmt.Sprint(writer, "-", i)
		}
		want = append(want, ids...)
		group.Go(func() {
			var head archive.Segment // which is often stale by more than a seal
			for i, id := range ids {
				var err error
				if head, err = a.Append(head, start.UnixNano(), []files.Message{message(id, start)}); err != nil {
					t.Error(err)
				}
				if i%5 == writer {
					_, _ = a.Seal() // it may give way to the others
				}
			}
		})
	}
	group.Wait()
	var got []string
	messages, _ := sealedMessages(t, a)
	for _, m := range messages {
		got = append(got, m.ID)
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAnEmptyFolderBecomesAnArchive(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o666))
	_, err := archive.Create(dir)
	if err == nil || !strings.Contains(err.Error(), "holds notes.txt, and is not an archive") {
		t.Errorf("got %v", err)
	}
}

func TestAMarkerThatCannotBeReadDoesNotMakePlainFiles(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "events.jsonl")
	check(t, os.WriteFile(file, nil, 0o666))
	longGlob := filepath.Join(dir, "{"+strings.Repeat("name,", 100)+"}")
	for _, plain := range []string{dir, file, filepath.Join(dir, "absent"), longGlob} {
		if a, err := archive.Open(plain); a != nil || err != nil {
			t.Errorf("%s gave %v, %v", plain, a, err)
		}
	}
	// A link to itself fails to open, as a file on a failing disk would.
	check(t, os.Symlink(files.ArchiveMarker, filepath.Join(dir, files.ArchiveMarker)))
	if _, err := archive.Open(dir); err == nil {
		t.Error("the folder was taken for plain files")
	}
}
