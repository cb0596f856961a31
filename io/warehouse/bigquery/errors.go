package bigquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	gcp "cloud.google.com/go/bigquery"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tallyline/io/notice"
)

// Fault is a kind of error. Each kind has its own remedy.
type Fault int

// The faults.
const (
	Invalid Fault = iota // SQL or a request that BigQuery refuses
	Transient
	Quota
	Permission
	BadRow
	NotFound
	LostLock
)

var advice = map[Fault]string{
	Transient: "BigQuery is busy or out of reach, so try again; no number is lost or doubled by that",
	Quota:     "a BigQuery quota is used up; wait for it to refill, or raise it under IAM & Admin > Quotas",
	Permission: "this account lacks a permission; grant it roles/bigquery.jobUser on the project, " +
		"and on the dataset roles/bigquery.dataEditor to write or roles/bigquery.dataViewer to query",
	BadRow: "BigQuery refused a row, and so all that came with it; " +
		"if the table was altered by hand, restore its columns",
	NotFound: "check the names of the project, dataset and table; " +
		"a backfill or a stream restores missing tables and views",
	LostLock: "this writer stalled for longer than its lease; run it again once the other has ended",
}

// Error is a failed call to BigQuery.
type Error struct {
	Fault  Fault
	Action string // such as "publish to bigquery://p/d"
	Err    error
}

func (e *Error) Error() string {
	if advice[e.Fault] == "" {
		return fmt.Sprintf("cannot %s: %s", e.Action, messageOf(e.Err))
	}
	return fmt.Sprintf("cannot %s: %s; %s", e.Action, strings.TrimSuffix(messageOf(e.Err), "."), advice[e.Fault])
}

func (e *Error) Unwrap() error { return e.Err }

// messageOf leaves out the client's dump of an error's fields.
func messageOf(err error) string {
	if job, ok := errors.AsType[*gcp.Error](err); ok && job.Message != "" {
		return job.Message
	}
	if call, ok := errors.AsType[*googleapi.Error](err); ok && call.Message != "" {
		return call.Message
	}
	return err.Error()
}

var errLostLock = errors.New("another writer has taken over the lock")

// badRowError marks a refusal of data, which BigQuery reports as it does bad SQL.
type badRowError struct{ error }

func (e badRowError) Unwrap() error { return e.error }

// blameRows is for the errors of calls in which only rows can be invalid.
func blameRows(err error) error {
	if err != nil && faultOf(err) == Invalid && !errors.Is(err, context.Canceled) {
		return badRowError{err}
	}
	return err
}

// explain tells what kind an error is, and marks those that a stream should not wait out.
func explain(action string, err error) error {
	if err == nil || errors.As(err, new(*Error)) {
		return err
	}
	e := &Error{Fault: faultOf(err), Action: action, Err: err}
	if e.Fault == Transient || e.Fault == Quota {
		return e
	}
	return notice.Permanent(e)
}

// See https://cloud.google.com/bigquery/docs/error-messages. A rate limit passes in seconds, unlike a quota.
var (
	faultsByReason = map[string]Fault{
		"backendError":             Transient,
		"internalError":            Transient,
		"jobBackendError":          Transient,
		"jobInternalError":         Transient,
		"rateLimitExceeded":        Transient,
		"jobRateLimitExceeded":     Transient,
		"tableUnavailable":         Transient,
		"quotaExceeded":            Quota,
		"billingTierLimitExceeded": Quota,
		"accessDenied":             Permission,
		"notFound":                 NotFound,
	}
	faultsByStatus = map[int]Fault{
		http.StatusUnauthorized:        Permission,
		http.StatusForbidden:           Permission,
		http.StatusNotFound:            NotFound,
		http.StatusRequestTimeout:      Transient,
		http.StatusPreconditionFailed:  Transient,
		http.StatusTooManyRequests:     Transient,
		http.StatusInternalServerError: Transient,
		http.StatusBadGateway:          Transient,
		http.StatusServiceUnavailable:  Transient,
		http.StatusGatewayTimeout:      Transient,
	}
	faultsByCode = map[codes.Code]Fault{
		codes.Unavailable:       Transient,
		codes.Internal:          Transient,
		codes.Aborted:           Transient,
		codes.DeadlineExceeded:  Transient,
		codes.Canceled:          Transient,
		codes.ResourceExhausted: Quota,
		codes.PermissionDenied:  Permission,
		codes.Unauthenticated:   Permission,
		codes.NotFound:          NotFound,
	}
)

func faultOf(err error) Fault {
	switch {
	case errors.As(err, new(badRowError)):
		return BadRow
	case errors.Is(err, errLostLock):
		return LostLock
	case errors.As(err, new(transientError)), isCollision(err), isBrokenConnection(err):
		return Transient
	}
	if job, ok := errors.AsType[*gcp.Error](err); ok {
		return faultsByReason[job.Reason]
	}
	if call, ok := errors.AsType[*googleapi.Error](err); ok {
		for _, item := range call.Errors {
			if fault, known := faultsByReason[item.Reason]; known {
				return fault
			}
		}
		return faultsByStatus[call.Code]
	}
	return faultsByCode[status.Code(err)]
}

// isCollision goes by the message, since statements that collide have the reason of bad SQL.
func isCollision(err error) bool {
	message := messageOf(err)
	return strings.Contains(message, "concurrent update") || strings.Contains(message, "Could not serialize access")
}

func isBrokenConnection(err error) bool {
	return errors.As(err, new(*net.OpError)) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func hasStatus(err error, code int) bool {
	call, ok := errors.AsType[*googleapi.Error](err)
	return ok && call.Code == code
}

// transientError marks an error that is worth a retry, whatever it looks like.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// blameAppend sorts out the errors of an append that have no fault of their own. Only InvalidArgument
// refuses the rows: the rest come from a connection that broke, or that another append gave up.
// A column that was just added takes some minutes to reach the Storage Write API.
func blameAppend(err error) error {
	if err == nil || faultOf(err) != Invalid {
		return err
	}
	newColumn := strings.Contains(err.Error(), "more fields than BigQuery schema")
	if status.Code(err) == codes.InvalidArgument && !newColumn {
		return badRowError{err}
	}
	return transientError{err}
}
