//go:build integration

package integration

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	df "google.golang.org/api/dataflow/v1b3"

	"tallyline/internal/testkit/model"
	"tallyline/io/blob"
	"tallyline/io/reports"
	"tallyline/schemas/job"
)

var dataflowNeeds = []string{"STORAGE_EMULATOR_HOST", "FLINK_JOB_ENDPOINT", "PUBSUB_EMULATOR_HOST"}

// hold leaves a job running, with no workers.
func hold(*fakeDataflow, context.Context, *fakeJob) {} //nolint:revive // it has the shape of a method expression

// onIdleDataflow is onDataflow for jobs that start no workers, and so need only the head of a program staged.
func (s *site) onIdleDataflow(started func(*fakeDataflow, context.Context, *fakeJob)) *fakeDataflow {
	head, err := binary.Append(nil, binary.LittleEndian, elf.Header64{
		Ident: [elf.EI_NIDENT]byte{
			0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT),
		},
		Version: uint32(elf.EV_CURRENT),
	})
	s.check(err)
	s.write("idle-worker", head)
	fake := s.onDataflow(started)
	s.useWorker("idle-worker")
	return fake
}

func TestDataflowGetsABackfillThatRuns(t *testing.T) {
	flinkLane.join(t)
	s := newSite(t, model.Config, dataflowNeeds...)
	history := s.scatter(1000)
	fake := s.onDataflow((*fakeDataflow).execute)
	s.expectRun("usage_final", model.Final(history), "backfill", "--input", s.upload(),
		"--service_account_email", "workers@test-project", "--max_num_workers", "7", "--no_use_public_ips",
		"--labels", `{"team":"billing"}`)
	j := fake.job(0)
	pool := j.Environment.WorkerPools[0]
	if j.Type != "JOB_TYPE_BATCH" || j.Environment.ServiceAccountEmail != "workers@test-project" ||
		j.Labels["team"] != "billing" ||
		pool.AutoscalingSettings.MaxNumWorkers != 7 ||
		pool.IpConfiguration != "WORKER_IP_PRIVATE" {
		text, _ := j.MarshalJSON()
		t.Errorf("the job is %s", text)
	}
}

func TestADataflowJobThatDoesNotFinishPublishesNothing(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, model.Config, dataflowNeeds...)
	s.scatter(10)
	input := s.upload()
	for state, words := range map[string]string{
		"CANCELLED": "job-0 was cancelled", "FAILED": "job-0 failed: no quota",
	} {
		s.onIdleDataflow(
			func(f *fakeDataflow, _ context.Context, j *fakeJob) { f.finish(j, "JOB_STATE_"+state, "no quota") },
		)
		s.fails(words, "backfill", "--input", input)
	}
	s.useWorker(program)
	s.fails("CGO_ENABLED=0", "backfill", "--input", input)

	fake := s.onIdleDataflow(hold)
	backfill := s.command("backfill", "--input", input)
	s.check(backfill.Start())
	j := fake.job(0)
	s.check(backfill.Process.Signal(syscall.SIGINT))
	if err := backfill.Wait(); err == nil || fake.job(0).CurrentState != "JOB_STATE_CANCELLED" {
		t.Errorf("after Ctrl-C the command gave %v, and the job is %s", err, j.CurrentState)
	}
	if got := s.rows("SELECT COUNT(*) FROM runs WHERE state <> 'failed'")[0][0]; got != "0" {
		t.Errorf("%s runs have not failed", got)
	}
}

func (s *site) stepsOf(j *df.Job) (names []string) {
	pipeline, err := pipelineOf(j)
	s.check(err)
	for _, step := range pipeline.GetComponents().GetTransforms() {
		names = append(names, step.GetUniqueName())
	}
	slices.Sort(names)
	return names
}

func TestAnUpdateKeepsStepNamesWhileStateFits(t *testing.T) {
	prismLane.join(t)
	p := newProducer(newSite(t, liveConfig, dataflowNeeds...))
	fake := p.onIdleDataflow(hold)
	args := []string{"--archive", newBucketFolder(), "--job_name", "usage"}
	orphan := func(number int, more ...string) *fakeJob {
		stream := p.stream(append(more, args...)...)
		j := fake.job(number)
		p.kill(stream)
		return j
	}
	first := orphan(0)
	second := orphan(1, "--update")
	diff := cmp.Diff(p.stepsOf(&first.Job), p.stepsOf(&second.Job))
	if diff != "" || second.ReplaceJobId != first.Id || second.Type != "JOB_TYPE_STREAMING" {
		t.Errorf("a %s replaces %q; its steps (-old +new):\n%s", second.Type, second.ReplaceJobId, diff)
	}
	if reports.AskedToStop(fake.reportsOf(0)) {
		t.Error("the updated job was asked to stop")
	}
	p.fails("add --update", append([]string{"stream", "--subscription", p.subscription}, args...)...)
	if !reports.AskedToStop(fake.reportsOf(1)) {
		t.Error("a new start did not ask the job that had lost its launcher to stop")
	}

	p.write("tallyline.yaml", []byte(strings.Replace(liveConfig, "fastHorizon: 20s", "fastHorizon: 30s", 1)))
	if slices.Equal(p.stepsOf(&first.Job), p.stepsOf(&orphan(2, "--update").Job)) {
		t.Error("Dataflow would hand state to a job with another config")
	}

	stream := p.stream("--archive", args[1])
	last := fake.job(2)
	p.until("a new start has cancelled the job that had lost its launcher", func() bool {
		fake.mutex.Lock()
		defer fake.mutex.Unlock()
		return last.CurrentState == "JOB_STATE_CANCELLED"
	})
	p.kill(stream)
}

// reportsOf returns as much of a stream's job, counted from zero, as signals need.
func (f *fakeDataflow) reportsOf(number int) *job.Job {
	runs := f.rows("SELECT run_id FROM runs WHERE kind = 'stream' ORDER BY run_id")
	return &job.Job{Reports: blob.Join(f.temp, runs[number][0], "reports")}
}

// A drain ends the source, and moves the watermark to the end of time while windows are open. The fake
// does that by asking the job to stop behind its launcher's back.
func TestADrainAndRelaunchLowerAndDoubleNothing(t *testing.T) {
	flinkLane.join(t)
	p := newProducer(newSite(t, liveConfig, dataflowNeeds...))
	fake := p.onDataflow((*fakeDataflow).execute)
	archive := newBucketFolder()
	stream := p.stream("--archive", archive)
	stopProducing := p.start()
	p.await("SELECT COUNT(DISTINCT window_start) > 2 FROM usage_fast")
	signals := fake.reportsOf(0)
	p.check(reports.AskToStop(signals))
	p.until("the job is drained", func() bool { return reports.AllWritten(signals) })
	fake.finish(fake.job(0), "JOB_STATE_DRAINED", "")
	p.check(stream.Wait())
	fake.running.Wait()

	events := func() map[model.Key]model.Number { return p.numbers("usage_fast", "window_start") }
	drained, stream := events(), p.stream("--archive", archive)
	p.until("the new job has written", func() bool {
		now := events()
		for key, was := range drained {
			if now[key].Events < was.Events {
				t.Fatalf("%v fell from %v to %v", key, was, now[key])
			}
		}
		return len(now) > len(drained)
	})
	stopProducing()
	p.runner = nil
	p.finish(stream, archive)
}

// useWorker replaces the worker binary among the runner's flags.
func (s *site) useWorker(path string) {
	s.runner[slices.Index(s.runner, "--worker_binary")+1] = path
}
