// Package memo keeps a stateful DoFn's state in memory between elements. Beam's Go SDK has no such
// cache, and fetches a whole bag for each read.
package memo

import (
	"maps"
	"math/rand/v2"
	"sync"
)

// Key names one cell of state in one run.
type Key struct {
	RunID  string
	Shard  int
	Window int64
}

// Cache holds values beside tokens. A DoFn stores the token in value state, so after a retry or a
// rollback the two differ, and the value is rebuilt from state. The zero value is ready.
type Cache[V any] struct {
	mutex   sync.Mutex
	entries map[Key]entry[V]
}

type entry[V any] struct {
	token int64
	value V
}

// Take removes the key's value, and returns it if it was kept under the token.
func (c *Cache[V]) Take(key Key, token int64) (value V, ok bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	kept, ok := c.entries[key]
	delete(c.entries, key)
	if !ok || kept.token != token {
		return value, false
	}
	return kept.value, true
}

// Keep holds a value under a new token, which is never zero.
func (c *Cache[V]) Keep(key Key, value V) (token int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries == nil {
		c.entries = map[Key]entry[V]{}
	}
	token = rand.Int64() | 1
	c.entries[key] = entry[V]{token, value}
	return token
}

// Drop frees the values of some keys. That is always safe, since state has them too.
func (c *Cache[V]) Drop(drop func(Key) bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.entries, func(key Key, _ entry[V]) bool { return drop(key) })
}
