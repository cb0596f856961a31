package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"tallyline/io/notice"
)

// Problem is an error that has a status and a code of its own. Any other is "failed".
type Problem struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"error"`
}

func (p *Problem) Error() string { return p.Message }

// BadRequest blames the caller.
func BadRequest(format string, args ...any) error {
	return &Problem{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

// NoWarehouse says that nothing has been written yet.
func NoWarehouse(cause error) error {
	return &Problem{http.StatusServiceUnavailable, "no_warehouse", cause.Error()}
}

// OverBudget says that a query would have cost too much.
func OverBudget(cause error) error {
	return &Problem{http.StatusTooManyRequests, "over_budget", cause.Error()}
}

func refuse(w http.ResponseWriter, err error) {
	problem, known := errors.AsType[*Problem](err)
	if !known {
		notice.Printf("Cannot answer a request: %q", err)
		problem = &Problem{http.StatusInternalServerError, "failed", err.Error()}
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) // the caller may have gone
}
