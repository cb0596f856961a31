package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// CancelOnFlink cancels the job of a name through the REST API of Flink's cluster. Beam's job server,
// when it is told to cancel, only stops waiting for the job.
func CancelOnFlink(ctx context.Context, rest, name string) error {
	rest = strings.TrimSuffix(rest, "/")
	answer, err := call(ctx, http.MethodGet, rest+"/jobs/overview")
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	var overview struct {
		Jobs []struct{ JID, Name, State string }
	}
	if err := json.NewDecoder(answer.Body).Decode(&overview); err != nil {
		return fmt.Errorf("%s is not Flink's REST API: %w", rest, err)
	}
	for _, job := range overview.Jobs {
		if job.Name != name {
			continue
		}
		if slices.Contains([]string{"FINISHED", "FAILED", "CANCELED"}, job.State) {
			return nil
		}
		cancelled, err := call(ctx, http.MethodPatch, rest+"/jobs/"+url.PathEscape(job.JID)+"?mode=cancel")
		if err != nil {
			return err
		}
		return cancelled.Body.Close()
	}
	return fmt.Errorf("%s has no such job", rest)
}

func call(ctx context.Context, method, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	answer, err := http.DefaultClient.Do(request)
	if err == nil && answer.StatusCode >= http.StatusMultipleChoices {
		answer.Body.Close()
		return nil, fmt.Errorf("%s %s: %s", method, address, answer.Status)
	}
	return answer, err
}
