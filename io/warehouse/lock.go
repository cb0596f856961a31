package warehouse

import (
	"context"
	"fmt"
	"os"
	"time"
)

// Holder describes this process to those who wait for its lock.
func Holder(kind string) string {
	host, _ := os.Hostname() // the text is only for people
	since := time.Now().UTC().Format(time.RFC3339)
	return fmt.Sprintf("a %s (process %d on %s, since %s)", kind, os.Getpid(), host, since)
}

// LockLeaver is a Writer whose lock can pass to the workers of a stream that no program waits for.
type LockLeaver interface {
	// LeaveLock leaves the lock held past Close, for as long as workers may take to start.
	LeaveLock(ctx context.Context) error
}

// LockKeeper is a Warehouse as one worker of such a stream locates it.
type LockKeeper interface {
	// KeepLock does what the launcher would until ctx ends: it holds the lock, and compacts.
	KeepLock(ctx context.Context) error
}
