package live

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"tallyline/internal/demo"
	"tallyline/io/archive"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
)

// source calls on an archiver as the source's turns do.
type source struct {
	*testing.T
	topic   *demo.Topic
	job     *job.Job
	config  *config.Config
	archive *archive.Archive
}

func newSource(t *testing.T) *source {
	t.Setenv("PUBSUB_EMULATOR_HOST", "") // restored afterwards
	live := &job.Live{Subscription: demo.Subscription, Delay: 100 * time.Millisecond}
	s := &source{T: t, job: &job.Job{RunID: t.TempDir(), Reports: t.TempDir(), Live: live}}
	var err error
	s.topic, err = demo.NewTopic()
	s.check(err)
	t.Cleanup(func() { _ = s.topic.Close() })
	s.config, err = config.Parse("", []byte("meters: [{slug: calls, eventType: call, aggregation: COUNT}]"))
	s.check(err)
	s.archive, err = archive.Create(t.TempDir())
	s.check(err)
	return s
}

func (s *source) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *source) archiver() *archiver {
	s.Helper()
	a, err := archiverOf(s.job, s.config, s.archive)
	s.check(err)
	return a
}

func turn(a *archiver) (ended bool, err error) { return a.await(a.Last() + 1) }

// expectToGoOn takes turns until a new message is archived.
func (s *source) expectToGoOn() {
	s.Helper()
	s.topic.Publish(demo.TopicName, []byte("{}"), nil)
	for !s.topic.Drained() {
		if ended, err := turn(s.archiver()); ended {
			s.Fatalf("the source ends, with the error %v", err)
		}
	}
	a := s.archiver()
	a.Stop()
	<-a.Done()
}

func TestASourceGoesOnAfterItsMachineSleptWithinATurn(t *testing.T) {
	s := newSource(t)
	a := s.archiver()
	a.usedAt.Add(-int64(time.Hour))
	<-a.Done()
	if ended, _ := turn(a); ended {
		t.Fatal("the source ends as if it had been asked to")
	}
	s.expectToGoOn()
}

func TestASourceGoesOnAfterItsIngestFailedToStartAgain(t *testing.T) {
	s := newSource(t)
	a := s.archiver()
	a.usedAt.Add(-int64(abandonedAfter / 2))
	unreadable := filepath.Join(s.archive.Dir, "journal", "999999999999.avro")
	s.check(os.MkdirAll(filepath.Dir(unreadable), 0o777))
	s.check(os.WriteFile(unreadable, nil, 0o666))
	if _, err := archiverOf(s.job, s.config, s.archive); err == nil {
		t.Fatal("an archiver started without the archive's head")
	}
	s.check(os.Remove(unreadable))
	s.expectToGoOn()
}

func TestASourceThatIsRetriedGoesOnOnceItsFaultIsMended(t *testing.T) {
	s := newSource(t)
	subscription := &pubsubpb.Subscription{Name: demo.Subscription, Topic: demo.TopicName, AckDeadlineSeconds: 10}
	request := &pubsubpb.DeleteSubscriptionRequest{Subscription: subscription.Name}
	_, err := s.topic.GServer.DeleteSubscription(t.Context(), request)
	s.check(err)
	for ended := false; !ended; {
		ended, err = turn(s.archiver())
	}
	if err == nil {
		t.Fatal("a missing subscription is no error")
	}
	_, err = s.topic.GServer.CreateSubscription(t.Context(), subscription)
	s.check(err)
	s.expectToGoOn()
}
