package api

import (
	"context"
	"sync"
	"time"

	"tallyline/io/warehouse"
)

// sharing is how long after it opened a reader takes on more requests.
const sharing = 500 * time.Millisecond

// sharedReader lets the requests that one page makes together use one reader, since opening a local
// one costs more than most queries. A request that overlaps no other always gets a new one.
type sharedReader struct {
	mutex   sync.Mutex
	current *loan
}

type loan struct {
	open   func() (warehouse.Reader, error)
	opened time.Time
	users  int
}

func (s *sharedReader) take(ctx context.Context, read func(context.Context) (warehouse.Reader, error)) (_ warehouse.Reader, release func(), _ error) {
	s.mutex.Lock()
	l := s.current
	if l == nil || l.users == 0 || time.Since(l.opened) > sharing {
		l = &loan{opened: time.Now(), open: sync.OnceValues(func() (warehouse.Reader, error) {
			// Others may wait for it when this request has gone, but not for longer than it would have.
			opening := context.WithoutCancel(ctx)
			if deadline, ok := ctx.Deadline(); ok {
				var cancel context.CancelFunc
				opening, cancel = context.WithDeadline(opening, deadline)
				defer cancel()
			}
			return read(opening)
		})}
		s.current = l
	}
	l.users++
	s.mutex.Unlock()

	reader, err := l.open()
	release = func() {
		s.mutex.Lock()
		l.users--
		last := l.users == 0
		s.mutex.Unlock()
		if last && err == nil {
			_ = reader.Close() // the answers stand
		}
	}
	if err != nil {
		release()
	}
	return reader, release, err
}
