package ingest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/notice"
)

const (
	flushEvery = 500 * time.Millisecond
	flushBytes = 8 << 20
	// When idle, an empty segment records that nothing was missed.
	idleEvery = 2 * time.Second
	sealEvery = 5 * time.Minute
)

// Options say what an Archiver receives, and where it keeps it.
type Options struct {
	Subscription string
	// Delay is how long after its arrival a message may be delivered without being a backlog.
	Delay   time.Duration
	Archive *archive.Archive
	// Sealed is called with each file that the archiver seals. An error is only reported.
	Sealed func(path string) error
}

// Archiver gathers a receiver's deliveries into batches, appends each batch to the archive as one
// segment, and only then tells the deliveries that they are done.
type Archiver struct {
	options  Options
	receiver Receiver

	last  atomic.Int64 // the number of the last segment
	grown chan struct{}
	stop  context.CancelFunc
	done  chan struct{}
	err   error // set before done is closed

	// Only the goroutine of run uses these.
	head          archive.Segment
	batch         batch
	flushedAt     time.Time
	sealedAt      time.Time
	unsealedBytes int64

	sealing sync.Mutex // held while a seal runs in the background
}

// Start begins to archive a subscription in the background, until Stop or a fault.
func Start(o Options) (*Archiver, error) {
	t, err := transportOf(o.Subscription)
	if err != nil {
		return nil, err
	}
	return start(t, o)
}

func start(t transport, o Options) (*Archiver, error) {
	head, err := o.Archive.Head()
	if err != nil {
		return nil, err
	}
	receiver, err := t.open(o, head.Number > 0)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	a := &Archiver{
		options:  o,
		receiver: receiver,
		grown:    make(chan struct{}, 1),
		stop:     stop,
		done:     make(chan struct{}),
		head:     head,
		sealedAt: time.Now(),
	}
	a.last.Store(head.Number)
	go a.run(ctx)
	return a, nil
}

// Last returns the number of the archive's last segment.
func (a *Archiver) Last() int64 { return a.last.Load() }

// Grown has a value when Last has risen since the previous one was taken.
func (a *Archiver) Grown() <-chan struct{} { return a.grown }

// Stop asks the archiver to archive what it has received, and end. It does not wait.
func (a *Archiver) Stop() { a.stop() }

// Done is closed when the archiver has ended.
func (a *Archiver) Done() <-chan struct{} { return a.done }

// Wait waits until the archiver has ended, and returns its fault, if any.
func (a *Archiver) Wait() error {
	<-a.done
	return a.err
}

func (a *Archiver) run(ctx context.Context) {
	defer close(a.done)
	deliveries := make(chan Delivery)
	var receiveErr error
	go func() {
		defer close(deliveries)
		receiveErr = a.receiver.Receive(ctx, deliveries)
	}()

	ticker := time.NewTicker(min(flushEvery, a.options.Delay))
	defer ticker.Stop()
	err := a.archiveAll(ctx, deliveries, ticker.C)
	a.stop()
	a.batch.finish(err)
	for late := range deliveries { // only after a fault
		late.Done(err)
	}
	a.receiver.Close()

	a.sealing.Lock()
	defer a.sealing.Unlock()
	a.seal()
	a.err = errors.Join(err, receiveErr)
}

// archiveAll returns nil only when deliveries is closed and all of them are durable.
func (a *Archiver) archiveAll(ctx context.Context, deliveries <-chan Delivery, ticks <-chan time.Time) error {
	for {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return a.append(ctx, 0)
			}
			a.batch.add(delivery)
			if delivery.Urgent {
				a.batch.addWaiting(deliveries)
			} else if !a.batch.full() {
				continue
			}
		case <-ticks:
		}
		if err := a.flush(ctx); err != nil {
			return err
		}
	}
}

var errClockWentBack = errors.New("the archive claims to be complete up to a time that this machine's clock " +
	"has not reached; see that the clock is right, and start again, which takes the claim back and loses nothing")

// flush archives the batch with the receiver's watermark. An empty batch is flushed less often,
// except in a new archive, which covers no window until it has its first mark.
func (a *Archiver) flush(ctx context.Context) error {
	now := time.Now()
	if archive.Ahead(a.head.Mark, now) { // every event would miss its window
		return errClockWentBack
	}
	idle := len(a.batch.done) == 0 && a.head.Number > 0
	if idle && now.Sub(a.flushedAt) < min(idleEvery, a.options.Delay) {
		return nil
	}
	a.flushedAt = now
	return a.append(ctx, a.receiver.Watermark(ctx, now, a.batch.messages))
}

// append makes the batch durable, and waits out an archive that is away.
func (a *Archiver) append(ctx context.Context, mark int64) error {
	if len(a.batch.messages) == 0 && mark <= a.head.Mark {
		a.batch.finish(nil)
		return nil
	}
	var next archive.Segment
	err := notice.Retry(ctx, "write to the archive (nothing is acknowledged meanwhile)", func() (err error) {
		next, err = a.options.Archive.Append(a.head, mark, a.batch.messages)
		return err
	})
	if err != nil {
		return err
	}
	a.head = next
	a.batch.finish(nil)
	a.last.Store(next.Number)
	select {
	case a.grown <- struct{}{}:
	default:
	}
	a.unsealedBytes += next.Size
	a.sealIfDue()
	return nil
}

func (a *Archiver) sealIfDue() {
	due := a.unsealedBytes >= archive.SealedBytes || time.Since(a.sealedAt) >= sealEvery
	if !due || !a.sealing.TryLock() {
		return
	}
	a.unsealedBytes, a.sealedAt = 0, time.Now()
	go func() {
		defer a.sealing.Unlock()
		a.seal()
	}()
}

// seal only reports a fault: whatever it leaves undone, the next seal or backfill does.
func (a *Archiver) seal() {
	made, err := a.options.Archive.Seal()
	for _, path := range made {
		err = errors.Join(err, a.options.Sealed(path))
	}
	if err != nil {
		notice.Printf("Cannot tidy the archive, which loses nothing: %v", err)
	}
}

// batch is the deliveries that will make the next segment.
type batch struct {
	messages []files.Message
	bytes    int
	done     []func(error)
}

func (b *batch) add(d Delivery) {
	b.messages = append(b.messages, d.Messages...)
	b.bytes += d.Bytes
	b.done = append(b.done, d.Done)
}

// addWaiting adds the deliveries that are ready, so that concurrent senders share one sync.
func (b *batch) addWaiting(deliveries <-chan Delivery) {
	for !b.full() {
		select {
		case d, open := <-deliveries:
			if !open {
				return
			}
			b.add(d)
		default:
			return
		}
	}
}

func (b *batch) full() bool { return b.bytes >= flushBytes }

// finish tells each delivery the outcome, and empties the batch.
func (b *batch) finish(err error) {
	for _, done := range b.done {
		done(err)
	}
	clear(b.messages)
	*b = batch{messages: b.messages[:0]}
}
