// Package notice tells the operator of trouble that a stream is waiting out.
package notice

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"
)

var (
	mutex  sync.Mutex
	output io.Writer = os.Stderr // which runners keep as a worker's log
)

// SendTo redirects notices.
func SendTo(w io.Writer) {
	mutex.Lock()
	defer mutex.Unlock()
	output = w
}

// Printf writes one line, behind the time.
func Printf(format string, args ...any) {
	mutex.Lock()
	defer mutex.Unlock()
	fmt.Fprintln(output, time.Now().UTC().Format(time.RFC3339), fmt.Sprintf(format, args...))
}

// PermanentError is a fault that no retry will mend.
type PermanentError struct{ error }

func (e PermanentError) Unwrap() error { return e.error }

// Permanent marks an error, so that Retry gives up on it.
func Permanent(err error) error { return PermanentError{err} }

// Retry repeats an action, with growing pauses, until it succeeds, fails for good or ctx ends.
func Retry(ctx context.Context, action string, try func() error) error {
	backoff := gax.Backoff{Initial: 500 * time.Millisecond, Max: 15 * time.Second}
	for failures := 0; ; failures++ {
		err := try()
		if err == nil && failures > 0 {
			Printf("Can %s again.", action)
		}
		if err == nil || errors.As(err, new(PermanentError)) || ctx.Err() != nil {
			return err
		}
		pause := backoff.Pause()
		Printf("Cannot %s: %v. Trying again in %s.", action, err, pause.Round(100*time.Millisecond))
		if gax.Sleep(ctx, pause) != nil {
			return err
		}
	}
}
