package live

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"
	"tallyline/io/notice"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/transforms/index"
)

const (
	flushEvery = 500 * time.Millisecond
	flushBytes = 8 << 20
	// When idle, an empty segment records that nothing was missed.
	idleEvery = 2 * time.Second
	sealEvery = 5 * time.Minute
	// An ingest whose source has moved to another worker ends by itself.
	abandonedAfter = time.Minute
)

// ingest moves messages from Pub/Sub into the archive, and only then acknowledges them. It runs
// beside the source, so no runner's bundles or checkpoints have any say in what is durable.
type ingest struct {
	config  *config.Config
	archive *archive.Archive

	last    atomic.Int64 // the number of the last segment
	grown   chan struct{}
	watched atomic.Int64
	spent   atomic.Bool // its end is not the source's, whose next turn starts another
	stop    context.CancelFunc
	done    chan struct{}
	err     error // once done

	receiver  *pubsub.Receiver
	head      archive.Segment
	watermark watermark
	pending   pubsub.Delivery
	flushed   time.Time
	unsealed  int64
	sealed    time.Time
	sealing   sync.Mutex
}

var (
	ingestsMutex sync.Mutex
	ingests      = map[string]*ingest{}
)

// ingestOf returns the run's ingest in this process, which it starts if need be.
func ingestOf(j *job.Job, c *config.Config, a *archive.Archive) (_ *ingest, err error) {
	ingestsMutex.Lock()
	defer ingestsMutex.Unlock()
	if in := ingests[j.RunID]; in != nil && !in.spent.Load() && time.Since(time.Unix(0, in.watched.Swap(time.Now().UnixNano()))) < abandonedAfter/2 {
		return in, nil
	} else if in != nil {
		in.spent.Store(true) // in case the next one fails to start
		in.stop()
		<-in.done
	}
	now := time.Now()
	in := &ingest{
		config: c, archive: a, grown: make(chan struct{}, 1), done: make(chan struct{}),
		watermark: watermark{delay: j.Live.Delay, heldUntil: now.Add(j.Live.Delay)}, sealed: now,
	}
	if in.head, err = a.Head(); err != nil {
		return nil, err
	}
	if in.receiver, err = pubsub.NewReceiver(context.Background(), j.Live.Subscription); err != nil {
		return nil, err
	}
	in.watermark.redelivery = in.receiver.Redelivery
	in.last.Store(in.head.Number)
	if in.head.Number > 0 {
		in.watermark.interrupted(now)
	}
	in.watched.Store(now.UnixNano())
	var ctx context.Context
	ctx, in.stop = context.WithCancel(context.Background())
	ingests[j.RunID] = in
	go in.run(ctx)
	if j.Reports == "" { // no program waits for this job
		go inherit(ctx, j.Live.Warehouse)
	}
	return in, nil
}

// await waits a while for a segment, and reports whether the ingest was stopped, or has failed, without it.
func (in *ingest) await(number int64, crowded bool) (ended bool) {
	if crowded {
		time.Sleep(longestTurn / 10)
	}
	if number <= in.last.Load() {
		return false
	}
	select {
	case <-in.done:
		ended = number > in.last.Load() && !in.spent.Load()
		if ended && in.err != nil {
			in.spent.Store(true) // for a runner that retries
		}
		return ended
	case <-in.grown:
	case <-time.After(longestTurn):
	}
	return false
}

func (in *ingest) run(ctx context.Context) {
	defer close(in.done)
	received := make(chan error, 1)
	go func() { received <- in.receiver.Run(ctx) }()
	err := in.archiveAll(ctx)
	in.stop()
	in.receiver.Close()
	in.sealing.Lock()
	in.seal()
	in.err = errors.Join(err, <-received)
}

func (in *ingest) archiveAll(ctx context.Context) (err error) {
	ticker := time.NewTicker(min(flushEvery, in.watermark.delay))
	defer ticker.Stop()
	for err == nil {
		select {
		case delivery, open := <-in.receiver.Deliveries:
			if !open {
				return in.flush(ctx, 0)
			}
			p := &in.pending
			p.Messages = append(p.Messages, delivery.Messages...)
			p.AckIDs = append(p.AckIDs, delivery.AckIDs...)
			p.Bytes = p.Bytes + delivery.Bytes
			if p.Bytes >= flushBytes {
				err = in.tick(ctx)
			}
		case <-ticker.C:
			if err = in.tick(ctx); time.Since(time.Unix(0, in.watched.Load())) > abandonedAfter {
				in.spent.Store(true) // the source may only have slept
				in.stop()
			}
		}
	}
	return err
}

var errClockWentBack = errors.New("the archive claims to be complete up to a time that this machine's clock " +
	"has not reached; see that the clock is right, and start again, which takes the claim back and loses nothing")

func (in *ingest) tick(ctx context.Context) error {
	now := time.Now()
	messages := in.pending.Messages
	if archive.Ahead(in.head.Mark, now) { // every event would miss its window
		return errClockWentBack
	}
	switch {
	case len(messages) > 0:
		in.watermark.received(now, slices.MinFunc(messages, func(a, b files.Message) int { return a.PublishTime.Compare(b.PublishTime) }).PublishTime)
	case now.Sub(in.flushed) < min(idleEvery, in.watermark.delay) || now.Before(in.watermark.heldUntil) && in.head.Number == 0:
		return nil
	case !in.receiver.Listening(ctx):
		in.watermark.interrupted(time.Now())
	}
	// Time has passed in which nothing was taken: the archive was away, or the machine asleep.
	if !in.flushed.IsZero() && now.Round(0).Sub(in.flushed.Round(0)) > idleEvery+max(in.watermark.delay, time.Second) {
		in.watermark.interrupted(now)
	}
	in.flushed = now
	return in.flush(ctx, in.watermark.at(now))
}

func (in *ingest) flush(ctx context.Context, mark int64) error {
	if len(in.pending.Messages) == 0 && mark <= in.head.Mark {
		return nil
	}
	err := notice.Retry(ctx, "write to the archive (nothing is acknowledged meanwhile)", func() error {
		next, err := in.archive.Append(in.head, mark, in.pending.Messages)
		if err == nil {
			in.head = next
		}
		return err
	})
	if err != nil {
		return err
	}
	in.receiver.Acknowledge(in.pending.AckIDs)
	clear(in.pending.Messages)
	in.pending = pubsub.Delivery{Messages: in.pending.Messages[:0]}
	in.last.Store(in.head.Number)
	select {
	case in.grown <- struct{}{}:
	default:
	}
	in.unsealed += in.head.Size
	if (in.unsealed >= archive.SealedBytes || time.Since(in.sealed) >= sealEvery) && in.sealing.TryLock() {
		in.unsealed, in.sealed = 0, time.Now()
		go in.seal()
	}
	return nil
}

// seal releases in.sealing. Whatever it leaves undone, the next seal or backfill does.
func (in *ingest) seal() {
	defer in.sealing.Unlock()
	made, err := in.archive.Seal()
	for _, path := range made {
		_, indexErr := index.OfSealed(in.config, in.archive, path)
		err = errors.Join(err, indexErr)
	}
	if err != nil {
		notice.Printf("Cannot tidy the archive, which loses nothing: %v", err)
	}
}
