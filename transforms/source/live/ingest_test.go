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

// source calls on an ingest as the source's turns do.
type source struct {
	*testing.T
	topic   *demo.Topic
	job     *job.Job
	config  *config.Config
	archive *archive.Archive
}

func newSource(t *testing.T) *source {
	t.Setenv("PUBSUB_EMULATOR_HOST", "") // restored afterwards
	s := &source{T: t, job: &job.Job{RunID: t.TempDir(), Reports: t.TempDir(), Live: &job.Live{Subscription: demo.Subscription, Delay: 100 * time.Millisecond}}}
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

func (s *source) ingest() *ingest {
	s.Helper()
	in, err := ingestOf(s.job, s.config, s.archive)
	s.check(err)
	return in
}

// expectToGoOn takes turns until a new message is archived.
func (s *source) expectToGoOn() {
	s.Helper()
	s.topic.Publish(demo.TopicName, []byte("{}"), nil)
	for !s.topic.Drained() {
		if in := s.ingest(); in.await(in.last.Load()+1, false) {
			s.Fatalf("the source ends, with the error %v", in.err)
		}
	}
	in := s.ingest()
	in.stop()
	<-in.done
}

func TestASourceGoesOnAfterItsMachineSleptWithinATurn(t *testing.T) {
	s := newSource(t)
	in := s.ingest()
	in.watched.Add(-int64(time.Hour))
	<-in.done
	if in.await(in.last.Load()+1, false) {
		t.Fatal("the source ends as if it had been asked to")
	}
	s.expectToGoOn()
}

func TestASourceGoesOnAfterItsIngestFailedToStartAgain(t *testing.T) {
	s := newSource(t)
	in := s.ingest()
	in.watched.Add(-int64(abandonedAfter / 2))
	unreadable := filepath.Join(s.archive.Dir, "journal", "999999999999.avro")
	s.check(os.MkdirAll(filepath.Dir(unreadable), 0o777))
	s.check(os.WriteFile(unreadable, nil, 0o666))
	if _, err := ingestOf(s.job, s.config, s.archive); err == nil {
		t.Fatal("an ingest started without the archive's head")
	}
	s.check(os.Remove(unreadable))
	s.expectToGoOn()
}

func TestASourceThatIsRetriedGoesOnOnceItsFaultIsMended(t *testing.T) {
	s := newSource(t)
	subscription := &pubsubpb.Subscription{Name: demo.Subscription, Topic: demo.TopicName, AckDeadlineSeconds: 10}
	_, err := s.topic.GServer.DeleteSubscription(t.Context(), &pubsubpb.DeleteSubscriptionRequest{Subscription: subscription.Name})
	s.check(err)
	in := s.ingest()
	for !in.await(in.last.Load()+1, false) {
		in = s.ingest()
	}
	if in.err == nil {
		t.Fatal("a missing subscription is no error")
	}
	_, err = s.topic.GServer.CreateSubscription(t.Context(), subscription)
	s.check(err)
	s.expectToGoOn()
}
