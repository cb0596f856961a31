package web

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const cacheBytes = 128 << 20

// cache gives like requests one answer for a while, so that ten open dashboards cost what one does.
type cache struct {
	life    time.Duration
	now     func() time.Time
	flights singleflight.Group

	mutex   sync.Mutex
	entries map[string][]byte
	queue   []expiry // oldest first
	bytes   int
}

type expiry struct {
	key string
	at  time.Time
}

// get lets an answer finish when its caller has gone: it has been paid for. Errors are not kept.
func (c *cache) get(ctx context.Context, key string, compute func(context.Context) ([]byte, error)) ([]byte, error) {
	if c.life <= 0 {
		return compute(ctx)
	}
	body, err, _ := c.flights.Do(key, func() (any, error) {
		if body, found := c.find(key); found {
			return body, nil
		}
		body, err := compute(context.WithoutCancel(ctx))
		if err == nil {
			c.keep(key, body)
		}
		return body, err
	})
	return body.([]byte), err
}

func (c *cache) find(key string) ([]byte, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(c.queue) > 0 && (c.bytes > cacheBytes || !c.now().Before(c.queue[0].at)) {
		oldest := c.queue[0].key
		c.bytes -= len(oldest) + len(c.entries[oldest])
		delete(c.entries, oldest)
		c.queue = c.queue[1:]
	}
	body, found := c.entries[key]
	return body, found
}

func (c *cache) keep(key string, body []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries[key] = body
	c.queue = append(c.queue, expiry{key, c.now().Add(c.life)})
	c.bytes += len(key) + len(body)
}
