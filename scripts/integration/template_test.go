//go:build integration

package integration

import (
	"bytes"
	"context"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"

	"tallyline/internal/testkit/model"
	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// launchTemplate does as a Flex Template's launcher: it has the program write a job, and submits that.
func (f *fakeDataflow) launchTemplate(parameters ...string) *fakeJob {
	launch := exec.CommandContext(f.Context(), f.worker(), append(parameters,
		"--runner=dataflow", "--project=test-project", "--region=test-region", "--job_name=usage", "--parallelism=2",
		"--staging_location="+f.temp, "--template_location="+f.temp+"/job.json", "--dataflow_endpoint="+f.url)...)
	launch.Dir, launch.Stderr = f.dir, f.Output()
	f.check(launch.Run())
	text, err := blob.ReadFile(f.temp + "/job.json")
	f.check(err)
	response, err := http.Post(f.url+jobsPath, "application/json", bytes.NewReader(text))
	f.check(err)
	f.check(response.Body.Close())
	return f.job(0)
}

func (s *site) lockForAStream(ctx context.Context, waiting func(holder string)) error {
	c, err := config.Parse("model", []byte(model.Config))
	s.check(err)
	writer, err := s.house().Lock(ctx, tables.Stream, warehouse.SettingsOf(c), waiting)
	if err != nil {
		return err
	}
	return writer.Close()
}

func TestAFlexTemplatesStreamHoldsTheLockUntilItEnds(t *testing.T) {
	flinkLane.join(t)
	p := newProducer(newSite(t, model.Config, dataflowNeeds...))
	p.warehouse = newDataset(t) + "?lease=12s"
	mayStart := make(chan struct{})
	fake := p.onDataflow(func(f *fakeDataflow, ctx context.Context, j *fakeJob) {
		select {
		case <-mayStart:
			f.execute(ctx, j)
		case <-ctx.Done():
		}
	})
	j := fake.launchTemplate("--subscription="+p.subscription, "--archive="+newBucketFolder(),
		"--warehouse="+p.warehouse)
	if j.Name != "usage" || j.Type != "JOB_TYPE_STREAMING" {
		t.Errorf("the job is %s, a %s", j.Name, j.Type)
	}

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var holder string
	if err := p.lockForAStream(
		ctx,
		func(name string) { holder = name; giveUp() },
	); !strings.HasPrefix(
		holder,
		"the job from the template",
	) {
		t.Fatalf("before the job had workers, a second stream waited for %q and got %v", holder, err)
	}

	close(mayStart)
	p.await(
		"SELECT expires_at <= TIMESTAMP_ADD(CURRENT_TIMESTAMP(), " +
			"INTERVAL 12 SECOND) AND (SELECT MAX(segment) FROM progress) > 0 FROM tallyline_lock_stream",
	)
	seen := time.Now()
	call := model.Record{Type: "call", Tenant: "a", Key: "k", Status: "200", Occurred: seen}
	_, err := p.publisher.Publish(t.Context(), &pubsub.Message{Data: call.JSON()}).Get(t.Context())
	p.check(err)
	p.await("SELECT SUM(value) = 1 FROM usage_fast WHERE meter = 'calls'")
	p.await("SELECT expires_at > " + timestamp(seen.Add(13*time.Second)) + " FROM tallyline_lock_stream")

	fake.finish(j, "JOB_STATE_CANCELLED", "")
	ctx, giveUp = context.WithTimeout(t.Context(), patience)
	defer giveUp()
	p.check(p.lockForAStream(ctx, func(string) {}))
}
