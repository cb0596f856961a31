package run

import (
	"context"
	"time"
)

// StopPatience is how long a stream that is told to stop may take to write what it has.
const StopPatience = time.Minute

// Every calls do until ctx ends, and waits for the interval before each call.
func Every(ctx context.Context, interval time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			do()
		}
	}
}
