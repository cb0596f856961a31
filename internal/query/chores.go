package query

import (
	"context"
	"sync"
)

// chores are work that outlasts the question that began it, so that one that gives up waiting does
// not make the next begin again.
type chores struct {
	ctx    context.Context
	cancel context.CancelFunc

	mutex   sync.Mutex // keeps any from starting while the others are awaited
	running sync.WaitGroup
}

// chore is one of them. Its error may be read once it is done.
type chore struct {
	done chan struct{}
	err  error
}

// start runs do even after stop, with a context that has ended.
func (c *chores) start(do func(context.Context)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ctx.Err() != nil {
		go do(c.ctx)
		return
	}
	c.running.Go(func() { do(c.ctx) })
}

func (c *chores) begin(do func(context.Context) error) *chore {
	begun := &chore{done: make(chan struct{})}
	c.start(func(ctx context.Context) {
		defer close(begun.done)
		begun.err = do(ctx)
	})
	return begun
}

func (c *chores) stop() {
	c.mutex.Lock()
	c.cancel()
	c.mutex.Unlock()
	c.running.Wait()
}

func (c *chore) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.done:
		return c.err
	}
}
