package live

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tallyline/io/archive"
	"tallyline/io/ingest"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/transforms/index"
)

// abandonedAfter is when an archiver ends by itself, since its source must have moved to another worker.
const abandonedAfter = time.Minute

// archiver is a run's ingest.Archiver in this process. It runs beside the source and outlives its
// turns, so no runner's bundles or checkpoints have any say in what is durable.
type archiver struct {
	*ingest.Archiver
	usedAt atomic.Int64 // by the wall clock, which also counts the time that a machine sleeps
	// retired says that its end is not the source's end: the next turn starts another.
	retired atomic.Bool
}

var (
	archiversMutex sync.Mutex
	archivers      = map[string]*archiver{} // by run
)

// archiverOf returns the run's archiver in this process, which it starts if need be.
func archiverOf(j *job.Job, c *config.Config, a *archive.Archive) (*archiver, error) {
	archiversMutex.Lock()
	defer archiversMutex.Unlock()
	if running := archivers[j.RunID]; running != nil {
		// The margin keeps it from being abandoned within the turn that begins now.
		if !running.retired.Load() && running.unusedFor() < abandonedAfter/2 {
			running.usedAt.Store(time.Now().UnixNano())
			return running, nil
		}
		running.retire()
		<-running.Done()
	}
	started, err := ingest.Start(ingest.Options{
		Subscription: j.Live.Subscription,
		Delay:        j.Live.Delay,
		Archive:      a,
		Sealed: func(path string) error {
			_, err := index.OfSealed(c, a, path)
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	next := &archiver{Archiver: started}
	next.usedAt.Store(time.Now().UnixNano())
	archivers[j.RunID] = next
	go next.supervise(j)
	return next, nil
}

func (a *archiver) unusedFor() time.Duration { return time.Since(time.Unix(0, a.usedAt.Load())) }

func (a *archiver) retire() {
	a.retired.Store(true)
	a.Stop()
}

// supervise retires the archiver when it is abandoned. Until its end, it also keeps the warehouse's
// lock for a job that no program waits for.
func (a *archiver) supervise(j *job.Job) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if j.Reports == "" {
		go keepLock(ctx, j.Live.Warehouse)
	}
	for {
		select {
		case <-a.Done():
			return
		case <-time.After(longestTurn):
		}
		if a.unusedFor() > abandonedAfter {
			a.retire()
		}
	}
}

// await waits a while for a segment. It reports whether the source has to end without it, because
// the archiver was stopped or has failed.
func (a *archiver) await(number int64) (ended bool, err error) {
	if number <= a.Last() {
		return false, nil
	}
	select {
	case <-a.Grown():
		return false, nil
	case <-time.After(longestTurn):
		return false, nil
	case <-a.Done():
	}
	if number <= a.Last() || a.retired.Load() {
		return false, nil
	}
	err = a.Wait()
	if err != nil {
		a.retire() // for a runner that retries
	}
	return true, err
}
