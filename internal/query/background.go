package query

import (
	"context"
	"sync"
)

// background runs work that outlasts the question that began it. If that question gives up waiting,
// the next need not begin again.
type background struct {
	ctx    context.Context
	cancel context.CancelFunc

	mutex   sync.Mutex // keeps any from starting while the others are awaited
	running sync.WaitGroup
}

// task is one piece of background work. Its error may be read once it is done.
type task struct {
	done chan struct{}
	err  error
}

// start runs do even after stop, with a context that has ended.
func (b *background) start(do func(context.Context)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.ctx.Err() != nil {
		go do(b.ctx)
		return
	}
	b.running.Go(func() { do(b.ctx) })
}

func (b *background) begin(do func(context.Context) error) *task {
	begun := &task{done: make(chan struct{})}
	b.start(func(ctx context.Context) {
		defer close(begun.done)
		begun.err = do(ctx)
	})
	return begun
}

func (b *background) stop() {
	b.mutex.Lock()
	b.cancel()
	b.mutex.Unlock()
	b.running.Wait()
}

func (t *task) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.done:
		return t.err
	}
}
