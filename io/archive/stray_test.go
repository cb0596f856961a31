package archive_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/io/archive"
	"tallyline/io/files"
)

func TestWritersThatMissedASealLoseAndHideNothing(t *testing.T) {
	dir := t.TempDir()
	var want []files.Message
	write := func(a *archive.Archive, head archive.Segment) archive.Segment {
		at := start.Add(time.Duration(len(want)) * time.Second)
		want = append(want, message(fmt.Sprint(len(want)), at))
		head, err := a.Append(head, at.UnixNano(), want[len(want)-1:])
		check(t, err)
		return head
	}
	first := create(t, dir)
	second := create(t, dir)
	a := create(t, dir)
	one := write(first, archive.Segment{})
	two := write(second, one)
	head := write(a, write(a, write(a, two)))
	_, err := a.Seal()
	check(t, err)

	// Each finds its next number free again, and the second finds a file before it: the first one's stray.
	write(first, one)
	if last := write(second, two); last.Number != head.Number+2 {
		t.Errorf("the second writer's segment is number %d, want %d", last.Number, head.Number+2)
	}
	var followed []files.Message
	for number := range int64(len(want)) {
		cursor := a.NewCursor()
		_, reader, err := cursor.Read(number + 1)
		check(t, err)
		followed = append(followed, messagesIn(t, reader)...)
		cursor.Close()
	}
	sealed, _ := sealedMessages(t, a)
	if diff := cmp.Diff([][]files.Message{want, want}, [][]files.Message{followed, sealed}); diff != "" {
		t.Error(diff)
	}
}
