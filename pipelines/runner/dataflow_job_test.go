package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	df "google.golang.org/api/dataflow/v1b3"

	"tallyline/schemas/job"
)

// fakeAPI lists one job to a page, without its labels. What is submitted to it becomes the job "new".
type fakeAPI struct {
	sync.Mutex
	jobs      []*df.Job
	messages  []*df.JobMessage
	refusals  []int // of the first submissions; zero drops the connection
	cancelled []string
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Lock()
	defer f.Unlock()
	find := func(id string) int { return slices.IndexFunc(f.jobs, func(j *df.Job) bool { return j.Id == id }) }
	var body json.Marshaler = df.Job{Id: "new", Type: streamingJob, CurrentState: "JOB_STATE_RUNNING"}
	switch last := path.Base(r.URL.Path); {
	case r.Method == http.MethodPost && len(f.refusals) > 0:
		code := f.refusals[0]
		f.refusals = f.refusals[1:]
		if code == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(code)
	case r.Method == http.MethodPut:
		f.cancelled = append(f.cancelled, last)
	case last == "messages":
		body = df.ListJobMessagesResponse{
			JobMessages: slices.DeleteFunc(slices.Clone(f.messages),
				func(m *df.JobMessage) bool { return m.Time < r.FormValue("startTime") }),
		}
	case last == "jobs" && r.Method == http.MethodGet:
		var page df.ListJobsResponse
		if next := find(r.FormValue("pageToken")) + 1; next < len(f.jobs) {
			j := f.jobs[next]
			page.Jobs = []*df.Job{{Id: j.Id, Name: j.Name, Type: j.Type}}
			page.NextPageToken = j.Id
		}
		body = page
	case find(last) >= 0:
		body = f.jobs[find(last)]
	}
	_ = json.NewEncoder(w).Encode(body)
}

func (f *fakeAPI) submit(t *testing.T, request *df.Job, update bool) (*dataflowJob, error) {
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	o := &DataflowOptions{Endpoint: server.URL}
	o.Project = "p"
	o.Region = "r"
	o.Update = update
	return submitJob(t.Context(), o, request)
}

func TestSubmissionRetriesOnlyWhatMayPass(t *testing.T) {
	if j, err := (&fakeAPI{refusals: []int{0, 429, 503}}).submit(t, &df.Job{}, false); err != nil || j.id != "new" {
		t.Errorf("after passing faults: %v", err)
	}
	if _, err := (&fakeAPI{refusals: []int{400}}).submit(t, &df.Job{}, false); status(err) != http.StatusBadRequest {
		t.Errorf("a bad request gave %v", err)
	}
	if _, err := new(
		fakeAPI,
	).submit(t, &df.Job{Name: "absent"}, true); err == nil ||
		!strings.Contains(err.Error(), "absent") {
		t.Errorf("an update of no job gave %v", err)
	}
}

func TestAStreamThatKeepsFailingIsCancelled(t *testing.T) {
	marked := "bundle failed: " + job.Mark(errors.New("the lock is lost")).Error()
	for name, c := range map[string]struct {
		text       string
		secondsAgo []int
		lasts      bool
	}{
		"repeated":   {marked, []int{90, 50, 5}, true},
		"twice":      {marked, []int{90, 5}, false},
		"in a burst": {marked, []int{8, 7, 6, 5}, false},
		"long ago":   {marked, []int{9000, 5000, 5}, false},
		"Dataflow's": {"a worker was lost", []int{90, 50, 5}, false},
	} {
		f := new(fakeAPI)
		for _, ago := range c.secondsAgo {
			at := time.Now().Add(-time.Duration(ago) * time.Second)
			f.messages = append(f.messages,
				&df.JobMessage{MessageText: c.text, Time: at.UTC().Format(time.RFC3339Nano)})
		}
		j, err := f.submit(t, &df.Job{}, false)
		if err != nil {
			t.Fatal(err)
		}
		if fault := j.lastingFault(t.Context()); (fault != nil) != c.lasts {
			t.Errorf("%s: the lasting fault is %v", name, fault)
		} else if c.lasts {
			err := j.await(t.Context())
			if err == nil || err.Error() != "the lock is lost" || !slices.Equal(f.cancelled, []string{"new"}) {
				t.Errorf("%s: got %v, and cancelled %v", name, err, f.cancelled)
			}
		}
	}
}

func TestANewStreamCancelsOnlyEarlierOnesOfItsWarehouse(t *testing.T) {
	stream := func(id, name, warehouse, run string) *df.Job {
		j := &df.Job{Id: id, Name: cmp.Or(name, id), Type: streamingJob, Labels: map[string]string{"team": "billing"}}
		new(dataflow).Succeeding(warehouse).(*dataflow).label(j, run)
		return j
	}
	own := stream("new", "usage", "bigquery://p/a", "stream-000010-cccc")
	f := &fakeAPI{jobs: []*df.Job{
		stream("updated", "usage", "bigquery://p/a", "stream-000009-aaaa"),
		stream("orphan", "", "bigquery://p/a", "stream-000008-zzzz"),
		stream("elsewhere", "", "bigquery://p/b", "stream-000001-aaaa"),
		stream("later", "", "bigquery://p/a", "stream-000011-aaaa"),
		{Id: "unlabelled", Name: "unlabelled", Type: streamingJob},
		own,
		stream("older", "", "bigquery://p/a", "stream-000002-aaaa"),
	}}
	j, err := f.submit(t, own, true)
	if err != nil {
		t.Fatal(err)
	}
	j.cancelOrphans(t.Context(), own)
	if !slices.Equal(f.cancelled, []string{"orphan", "older"}) || own.ReplaceJobId != "updated" ||
		own.Labels["team"] != "billing" {
		t.Errorf("cancelled %v, and replaced %q with a job labelled %v", f.cancelled, own.ReplaceJobId, own.Labels)
	}
}
