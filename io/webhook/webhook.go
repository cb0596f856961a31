// Package webhook posts alerts.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/googleapis/gax-go/v2"
)

const attempts = 5

var client = &http.Client{
	Timeout: 10 * time.Second,
	// A redirect would turn the post into a get, and look like success.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Post sends a value as JSON, and tries again while the receiver is away or busy. Errors leave out
// the address, which is often a secret. The end of ctx does not cut a request short, since the
// caller would not know whether it had arrived.
func Post[T any](ctx context.Context, address string, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	backoff := gax.Backoff{Initial: 500 * time.Millisecond, Max: 10 * time.Second}
	for attempt := 1; ; attempt++ {
		again, err := post(context.WithoutCancel(ctx), address, body)
		if withAddress, ok := errors.AsType[*url.Error](err); ok {
			err = withAddress.Err
		}
		if !again || attempt == attempts {
			return err
		}
		if interrupted := gax.Sleep(ctx, backoff.Pause()); interrupted != nil {
			return err
		}
	}
}

type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the webhook answered %d %s", int(s), http.StatusText(int(s)))
}

func (s statusError) temporary() bool {
	return s >= 500 || s == http.StatusTooManyRequests || s == http.StatusRequestTimeout
}

// Refused reports whether the receiver turned that post down, and so may take another.
func Refused(err error) bool {
	var status statusError
	return errors.As(err, &status) && status/100 == 4 && !status.temporary()
}

func post(ctx context.Context, address string, body []byte) (again bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	if status := statusError(response.StatusCode); status/100 != 2 {
		return status.temporary(), status
	}
	return false, nil
}
