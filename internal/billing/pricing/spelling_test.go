package pricing

import "testing"

func TestNearMiss(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"api.request", "API_REQUEST", true},
		{"api.request", "api.requst", true},
		{"api.request", "api.reqeusts", true},
		{"call", "clal", true},
		{"job", "jobs", true},
		{"call", "mail", false},
		{"sms", "mms", false},
		{"job.started", "job.stopped", false},
	} {
		if nearMiss(c.a, c.b) != c.want || nearMiss(c.b, c.a) != c.want {
			t.Errorf("%s and %s: want %t", c.a, c.b, c.want)
		}
	}
}
