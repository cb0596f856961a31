package ingest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/notice"
)

// fakeReceiver lends its channel to the test, which sends the deliveries itself.
type fakeReceiver struct {
	channel chan chan<- Delivery
	fault   chan error
	mark    atomic.Int64
	resumed bool
	closed  bool
}

func (r *fakeReceiver) Receive(ctx context.Context, deliveries chan<- Delivery) error {
	r.channel <- deliveries
	select {
	case err := <-r.fault:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (r *fakeReceiver) Watermark(context.Context, time.Time, []files.Message) int64 {
	return r.mark.Load()
}

func (r *fakeReceiver) Close() { r.closed = true }

// rig is an archiver between a fake receiver and a real archive.
type rig struct {
	*Archiver
	fake       *fakeReceiver
	deliveries chan<- Delivery
	sealed     []string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newArchive(t *testing.T) *archive.Archive {
	a, err := archive.Create(t.TempDir())
	check(t, err)
	return a
}

func startRig(t *testing.T, a *archive.Archive) *rig {
	r := &rig{fake: &fakeReceiver{channel: make(chan chan<- Delivery), fault: make(chan error)}}
	open := func(_ Options, resumed bool) (Receiver, error) {
		r.fake.resumed = resumed
		return r.fake, nil
	}
	sealed := func(path string) error {
		r.sealed = append(r.sealed, path)
		return nil
	}
	var err error
	r.Archiver, err = start(transport{open: open}, Options{Archive: a, Delay: 20 * time.Millisecond, Sealed: sealed})
	check(t, err)
	r.deliveries = <-r.fake.channel
	t.Cleanup(func() {
		r.Stop()
		<-r.Done()
	})
	return r
}

// delivery returns one with a message, and where its outcome appears.
func delivery(id string) (Delivery, <-chan error) {
	outcome := make(chan error, 1)
	messages := []files.Message{{ID: id, PublishTime: time.Now(), Data: []byte("{}")}}
	return Delivery{Messages: messages, Done: func(err error) { outcome <- err }}, outcome
}

func (r *rig) send() <-chan error {
	d, outcome := delivery("1")
	r.deliveries <- d
	return outcome
}

// expectSegments compares the ids of the messages in each of an archive's segments.
func expectSegments(t *testing.T, a *archive.Archive, want ...string) {
	t.Helper()
	head, err := a.Head()
	check(t, err)
	cursor := a.NewCursor()
	defer cursor.Close()
	var got []string
	for number := range head.Number {
		_, reader, err := cursor.Read(number + 1)
		check(t, err)
		var ids []string
		check(t, reader.Each(func(chunk *files.Chunk) error {
			for _, message := range chunk.Messages() {
				ids = append(ids, message.ID)
			}
			return nil
		}))
		got = append(got, strings.Join(ids, " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the segments differ: %s", diff)
	}
}

// signal is a writer that has a value once it has been written to.
type signal chan struct{}

func (s signal) Write(line []byte) (int, error) {
	select {
	case s <- struct{}{}:
	default:
	}
	return len(line), nil
}

// breakJournal makes each append fail, as a full disk would. The signal tells of the first failure.
func breakJournal(t *testing.T, a *archive.Archive) (failed signal, mend func()) {
	failed = make(signal, 1)
	notice.SendTo(failed)
	t.Cleanup(func() { notice.SendTo(io.Discard) })
	journal := filepath.Join(a.Dir, "journal")
	check(t, os.WriteFile(journal, nil, 0o666))
	return failed, func() { check(t, os.Remove(journal)) }
}

func TestADeliveryIsDoneOnlyOnceItIsDurable(t *testing.T) {
	a := newArchive(t)
	r := startRig(t, a)
	failed, mend := breakJournal(t, a)
	outcome := r.send()
	<-failed
	if len(outcome) > 0 || r.Last() != 0 {
		t.Fatalf("with the archive away, %d deliveries are done and the last segment is %d", len(outcome), r.Last())
	}
	mend()
	check(t, <-outcome)
	expectSegments(t, a, "1")
}

func TestADeliveryThatCannotBeArchivedIsToldSo(t *testing.T) {
	a := newArchive(t)
	r := startRig(t, a)
	failed, _ := breakJournal(t, a)
	outcome := r.send()
	<-failed
	r.Stop()
	if told, err := <-outcome, r.Wait(); told == nil || !errors.Is(err, told) {
		t.Errorf("the delivery was told %v, and the archiver ended with %v", told, err)
	}
}

func TestAStopArchivesAndSealsWhatWasReceived(t *testing.T) {
	a := newArchive(t)
	r := startRig(t, a)
	outcome := r.send()
	r.Stop()
	check(t, errors.Join(r.Wait(), <-outcome))
	expectSegments(t, a, "1")
	if len(r.sealed) != 1 || !r.fake.closed || r.fake.resumed {
		t.Errorf("sealed %v; closed: %t; resumed: %t", r.sealed, r.fake.closed, r.fake.resumed)
	}
	if next := startRig(t, a); !next.fake.resumed || next.Last() != 1 {
		t.Errorf("the next archiver is at segment %d; resumed: %t", next.Last(), next.fake.resumed)
	}
}

func TestAReceiversFaultEndsTheArchiverAndLosesNothing(t *testing.T) {
	a := newArchive(t)
	r := startRig(t, a)
	outcome := r.send()
	refused := errors.New("refused")
	r.fake.fault <- refused
	if err := r.Wait(); !errors.Is(err, refused) {
		t.Errorf("the archiver ended with %v", err)
	}
	check(t, <-outcome)
	expectSegments(t, a, "1")
}

func TestAnIdleReceiversWatermarkIsRecorded(t *testing.T) {
	a := newArchive(t)
	r := startRig(t, a)
	mark := time.Now().Truncate(time.Second).UnixNano()
	r.fake.mark.Store(mark)
	<-r.Grown()
	if head, err := a.Head(); head.Mark != mark || head.Messages != 0 {
		t.Errorf("the head is %+v, %v; want the mark %d", head, err, mark)
	}
}

func TestAFullOrUrgentBatchDoesNotWaitForATick(t *testing.T) {
	small, _ := delivery("small")
	large, _ := delivery("large")
	urgent, _ := delivery("urgent")
	waiting, _ := delivery("waiting")
	later, _ := delivery("later")
	large.Bytes = flushBytes
	urgent.Urgent = true
	deliveries := make(chan Delivery, 4)
	urgent.Done = func(error) {
		deliveries <- later
		close(deliveries)
	}
	for _, d := range []Delivery{small, large, urgent, waiting} {
		deliveries <- d
	}
	a := newArchive(t)
	archiver := &Archiver{options: Options{Archive: a}, receiver: new(fakeReceiver), sealedAt: time.Now()}
	check(t, archiver.archiveAll(t.Context(), deliveries, nil))
	expectSegments(t, a, "small large", "urgent waiting", "later")
}

func TestATransportIsChosenByTheFormOfTheName(t *testing.T) {
	check(t, CheckName("projects/p/subscriptions/s"))
	const want = `"projects/p/topics/t" is not of the form projects/P/subscriptions/S`
	if err := CheckName("projects/p/topics/t"); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
