package archive_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/io/archive"
	"tallyline/io/files"
)

const (
	oldest     = "2026-03-10/080000-000000000001.avro"
	middle     = "2026-03-11/080200-000000000007.avro"
	newest     = "2026-03-12/080200-000000000011.avro"
	correction = "corrections/2026-03-12-090000-abcdefgh.jsonl"
)

// threeDays returns an archive with two files a day, of two segments each. Segments 13 to 15 are in
// the journal. Each segment has one message, whose id is its number.
func threeDays(t *testing.T) string {
	a := create(t, t.TempDir())
	var head archive.Segment
	for i := range 15 {
		day := min(i/4, 2)
		at := time.Date(2026, 3, 10+day, 8, i-4*day, 0, 0, time.UTC)
		var err error
		head, err = a.Append(head, at.UnixNano(), []files.Message{message(fmt.Sprint(i+1), at)})
		check(t, err)
		if i%2 == 1 && i < 12 {
			_, err = a.Seal()
			check(t, err)
		}
	}
	check(t, os.Mkdir(filepath.Join(a.Dir, "corrections"), 0o777))
	check(t, os.WriteFile(filepath.Join(a.Dir, correction), []byte("{}\n"), 0o666))
	check(t, archive.ListCorrection(filepath.Join(a.Dir, correction)))
	return a.Dir
}

// readAll reads an archive as a backfill does, and returns the ids of its messages.
func readAll(dir string) (string, error) {
	a, err := archive.Open(dir)
	if err != nil {
		return "", err
	}
	if err := a.Check(); err != nil {
		return "", err
	}
	if _, err := a.Seal(); err != nil {
		return "", err
	}
	found, err := files.Match([]string{dir})
	if err != nil {
		return "", err
	}
	var ids []string
	for _, file := range found {
		err := files.Head(file.Path, files.Hints{}, func(_ string, chunk *files.Chunk) (bool, error) {
			for _, message := range chunk.Messages() {
				ids = append(ids, message.ID)
			}
			return true, nil
		})
		if err != nil {
			return "", err
		}
	}
	return strings.Join(ids, " "), nil
}

func expectMessages(t *testing.T, dir, want string) {
	t.Helper()
	if got, err := readAll(dir); got != want || err != nil {
		t.Errorf("read %q, %v; want %q", got, err, want)
	}
	if _, faults, err := archive.Verify(dir); len(faults) > 0 || err != nil {
		t.Errorf("Verify found %v, %v", faults, err)
	}
}

func expectRefusal(t *testing.T, dir, naming string) {
	t.Helper()
	if _, faults, err := archive.Verify(dir); !strings.Contains(fmt.Sprint(faults), naming) {
		t.Errorf("Verify found %v, %v; want a fault with %q", faults, err, naming)
	}
	if got, err := readAll(dir); err == nil || !strings.Contains(err.Error(), naming) {
		t.Errorf("read %q, %v; want an error with %q", got, err, naming)
	}
}

type harm func(t *testing.T, dir string)

func remove(names ...string) harm {
	return func(t *testing.T, dir string) {
		for _, name := range names {
			_, err := os.Stat(filepath.Join(dir, name))
			check(t, errors.Join(err, os.RemoveAll(filepath.Join(dir, name))))
		}
	}
}

func edit(name string, change func([]byte) []byte) harm {
	return func(t *testing.T, dir string) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, name), change(content), 0o666))
	}
}

// dropLastBlock leaves valid Avro: each block ends with the same 16 bytes.
func dropLastBlock(content []byte) []byte {
	end := len(content) - 16
	return content[:bytes.LastIndex(content[:end], content[end:])+16]
}

func flipBit(content []byte) []byte {
	content[max(0, len(content)-25)] ^= 1
	return content
}

const everyMessage = "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15"

func TestLossIsRefusedUntilItIsRestoredOrAccepted(t *testing.T) {
	for name, c := range map[string]struct {
		harm         harm
		naming, lost string
	}{
		"middle file":       {remove(middle), middle + ": the file is missing, with segments 7 to 8", "7 8 "},
		"oldest file":       {remove(oldest), oldest, "1 2 "},
		"newest file":       {remove(newest), newest, "11 12 "},
		"middle day":        {remove("2026-03-11"), "2026-03-11: the folder is missing", "5 6 7 8 "},
		"newest day":        {remove("2026-03-12"), "2026-03-12: the folder is missing", "9 10 11 12 "},
		"journal segment":   {remove("journal/000000000014.avro"), "lacks segment 14", "14 "},
		"journal's end":     {remove("journal/000000000015.avro"), "lacks segment 15", " 15"},
		"unsealed journal":  {remove("journal"), "lacks segments 13 to 15", " 13 14 15"},
		"correction":        {remove(correction), correction, ""},
		"marker":            {remove(files.ArchiveMarker), files.ArchiveMarker + ": the file is missing", ""},
		"flipped marker":    {edit(files.ArchiveMarker, flipBit), files.ArchiveMarker, ""},
		"cut file":          {edit(middle, dropLastBlock), middle, "7 8 "},
		"cut newest file":   {edit(newest, dropLastBlock), newest, "11 12 "},
		"cut segment":       {edit("journal/000000000014.avro", dropLastBlock), "000000000014.avro", "14 "},
		"flipped file":      {edit(middle, flipBit), middle, "7 8 "},
		"flipped segment":   {edit("journal/000000000015.avro", flipBit), "000000000015.avro", " 15"},
		"edited correction": {edit(correction, flipBit), correction, ""},
		"unlisted middle":   {remove("manifest", middle), "segments 7 to 8 is missing", "7 8 "},
		"unlisted oldest":   {remove("manifest", oldest), "segments 1 to 2 is missing", "1 2 "},
	} {
		t.Run(name, func(t *testing.T) {
			whole := threeDays(t)
			restored := t.TempDir()
			accepted := t.TempDir()
			for _, dir := range []string{restored, accepted} {
				check(t, os.CopyFS(dir, os.DirFS(whole)))
				c.harm(t, dir)
				expectRefusal(t, dir, c.naming)
			}
			copyOver(t, restored, whole)
			expectMessages(t, restored, everyMessage)

			if faults, err := archive.AcceptLoss(accepted); len(faults) == 0 || err != nil {
				t.Fatalf("AcceptLoss gave %v, %v", faults, err)
			}
			a := create(t, accepted)
			head, err := a.Head()
			check(t, err)
			_, err = a.Append(head, 0, []files.Message{message("next", start)})
			check(t, err)
			expectMessages(t, accepted, strings.Replace(everyMessage, c.lost, "", 1)+" next")
		})
	}
}

func copyOver(t *testing.T, dir, from string) {
	names, err := filepath.Glob(filepath.Join(from, "*", "*.*"))
	check(t, err)
	for _, name := range append(names, filepath.Join(from, files.ArchiveMarker)) {
		content, err := os.ReadFile(name)
		check(t, err)
		to := filepath.Join(dir, strings.TrimPrefix(name, from))
		check(t, errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.WriteFile(to, content, 0o666)))
	}
}

func TestWholeDaysMayBePrunedOldestFirstAndPutBack(t *testing.T) {
	dir, cold := threeDays(t), t.TempDir()
	check(t, os.Rename(filepath.Join(dir, "2026-03-10"), filepath.Join(cold, "day")))
	remove("2026-03-11")(t, dir)
	expectMessages(t, dir, "9 10 11 12 13 14 15")

	check(t, os.Rename(filepath.Join(cold, "day"), filepath.Join(dir, "2026-03-10")))
	expectMessages(t, dir, "1 2 3 4 9 10 11 12 13 14 15")
	remove(oldest)(t, dir)
	expectRefusal(t, dir, oldest)

	remove("2026-03-10", "2026-03-12")(t, dir)
	a := create(t, dir)
	check(t, a.Check())
	head, err := a.Head()
	check(t, err)
	_, err = a.Append(head, 0, []files.Message{message("16", start.Add(time.Hour))})
	check(t, err)
	expectMessages(t, dir, "16")
}

func TestWhatCanBeRebuiltMayBeDeleted(t *testing.T) {
	dir := threeDays(t)
	remove("2026-03-10")(t, dir)
	const left = "5 6 7 8 9 10 11 12 13 14 15"
	expectMessages(t, dir, left)
	remove("journal", "manifest")(t, dir)
	expectMessages(t, dir, left)

	remove(correction)(t, dir) // which the new manifest lists
	expectRefusal(t, dir, correction)
}

func TestWorkFoldersAreNeverInput(t *testing.T) {
	dir := threeDays(t)
	stored := create(t, dir).IndexPath("kind", filepath.Join(dir, middle))
	check(t, errors.Join(os.MkdirAll(filepath.Dir(stored), 0o777), os.WriteFile(stored, []byte("{}\n"), 0o666)))
	for _, glob := range []string{"", "*", "*/*", "**"} {
		found, err := files.Match([]string{filepath.Join(dir, glob)})
		if len(found) != 7 || err != nil { // six sealed files and a correction
			t.Errorf("%q matches %v, %v", glob, found, err)
		}
	}
}

func TestACursorGivesTheRightSegmentOrAnErrorWhicheverByteChanges(t *testing.T) {
	dir := threeDays(t)
	a := create(t, dir)
	for number, name := range map[int64]string{8: middle, 14: "journal/000000000014.avro"} {
		read := func() (archive.Segment, []files.Message, error) {
			cursor := a.NewCursor()
			defer cursor.Close()
			segment, reader, err := cursor.Read(number)
			if err != nil {
				return segment, nil, err
			}
			return segment, messagesIn(t, reader), nil
		}
		wantSegment, wantMessages, err := read()
		check(t, err)
		info, err := os.Stat(filepath.Join(dir, name))
		check(t, err)
		for at := range info.Size() {
			flip := edit(name, func(content []byte) []byte {
				content[at] ^= 1 << (at % 8)
				return content
			})
			flip(t, dir)
			segment, messages, err := read()
			if err == nil && (segment != wantSegment || !cmp.Equal(messages, wantMessages)) {
				t.Errorf("after a flip in byte %d of %s it reads %+v and %v", at, name, segment, messages)
			}
			flip(t, dir)
		}
	}
}

func TestACursorDoesNotSkipALostSegment(t *testing.T) {
	dir := threeDays(t)
	remove("journal/000000000014.avro")(t, dir)
	cursor := create(t, dir).NewCursor()
	defer cursor.Close()
	if segment, _, err := cursor.Read(14); err == nil || !strings.Contains(err.Error(), "lacks segment 14") {
		t.Errorf("got segment %d, %v", segment.Number, err)
	}
}

func TestAFileThatWasCutOutsideItsArchiveIsRefused(t *testing.T) {
	dir := threeDays(t)
	elsewhere := filepath.Join(t.TempDir(), "copy.avro")
	edit(middle, dropLastBlock)(t, dir)
	check(t, os.Rename(filepath.Join(dir, middle), elsewhere))
	_, _, err := files.Identify(elsewhere, files.Hints{})
	if err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}

func TestANewArchiveIsPrivate(t *testing.T) {
	empty := t.TempDir()
	check(t, os.Chmod(empty, 0o755))
	for _, dir := range []string{empty, filepath.Join(t.TempDir(), "new")} {
		info, err := os.Stat(create(t, dir).Dir)
		check(t, err)
		if info.Mode().Perm() != 0o700 {
			t.Errorf("%s has the mode %s", dir, info.Mode())
		}
	}
}

func TestSealingRemovesTheDraftsOfKilledWriters(t *testing.T) {
	dir := threeDays(t)
	dead := filepath.Join(dir, "2026-03-12", ".draft-dead")
	live := filepath.Join(dir, "2026-03-12", ".draft-live")
	check(t, os.WriteFile(dead, nil, 0o666))
	check(t, os.WriteFile(live, nil, 0o666))
	check(t, os.Chtimes(dead, start, start))
	expectMessages(t, dir, everyMessage)
	if left, _ := filepath.Glob(filepath.Join(dir, "*", ".draft-*")); !cmp.Equal(left, []string{live}) {
		t.Errorf("the drafts are %v", left)
	}
}

func TestAnArchiveOfTheFirstReleaseGainsItsManifest(t *testing.T) {
	const sealed = "2027-01-02/092634-000000000001.avro"
	for _, harm := range []harm{edit(sealed, flipBit), remove(sealed), remove(files.ArchiveMarker)} {
		dir := firstRelease(t)
		check(t, create(t, dir).Check())
		if ids, err := readAll(dir); len(strings.Fields(ids)) != 4 || err != nil {
			t.Fatalf("read %q, %v", ids, err)
		}
		harm(t, dir)
		expectRefusal(t, dir, "--accept-loss")
	}
}

func TestAnArchiveOfTheFirstReleaseIsKnownWithoutItsMarker(t *testing.T) {
	dir := firstRelease(t)
	remove(files.ArchiveMarker)(t, dir)
	expectRefusal(t, dir, files.ArchiveMarker+": the file is missing")
}

func TestAFileOfTheFirstReleaseIsNotListedWhileItIsDamaged(t *testing.T) {
	const sealed = "2027-01-02/092634-000000000001.avro"
	dir := firstRelease(t)
	edit(sealed, flipBit)(t, dir)
	expectRefusal(t, dir, sealed)

	edit(sealed, flipBit)(t, dir) // as if it were restored from a copy
	if ids, err := readAll(dir); len(strings.Fields(ids)) != 4 || err != nil {
		t.Errorf("read %q, %v", ids, err)
	}
}

// firstRelease returns a copy of an archive that has no manifest and no checksums of its own.
func firstRelease(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../../testdata/format-1/site/archive")))
	return dir
}
