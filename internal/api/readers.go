package api

import (
	"context"
	"sync"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/web"
)

// sharing is how long after it opened a reader takes on more requests.
const sharing = 500 * time.Millisecond

// sharedReader lets the requests that one page makes together use one reader, since opening a local
// one costs more than most queries. A request that overlaps no other always gets a new one.
type sharedReader struct {
	mutex   sync.Mutex
	current *sharedOpening
}

type sharedOpening struct {
	open   func() (warehouse.Reader, error)
	opened time.Time
	users  int
}

type opener func(context.Context) (warehouse.Reader, error)

// openForAll goes on when its request has gone, since others may wait for the reader. It keeps the
// request's deadline.
func openForAll(ctx context.Context, read opener) (warehouse.Reader, error) {
	opening := context.WithoutCancel(ctx)
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		opening, cancel = context.WithDeadline(opening, deadline)
		defer cancel()
	}
	return read(opening)
}

// answer lends a reader to do.
func (s *sharedReader) answer(
	ctx context.Context, read opener, do func(warehouse.Reader) (web.Answer, error),
) (web.Answer, error) {
	s.mutex.Lock()
	shared := s.current
	if shared == nil || shared.users == 0 || time.Since(shared.opened) > sharing {
		open := func() (warehouse.Reader, error) { return openForAll(ctx, read) }
		shared = &sharedOpening{opened: time.Now(), open: sync.OnceValues(open)}
		s.current = shared
	}
	shared.users++
	s.mutex.Unlock()

	reader, err := shared.open()
	defer func() {
		s.mutex.Lock()
		shared.users--
		last := shared.users == 0
		s.mutex.Unlock()
		if last && err == nil {
			_ = reader.Close() // the answers stand
		}
	}()
	if err != nil {
		return web.Answer{}, err
	}
	return do(reader)
}
