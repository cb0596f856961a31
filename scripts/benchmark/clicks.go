package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"os"
	"time"

	gcp "cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"tallyline/io/ingest/pubsub"
)

// feed is a topic of clicks like those of the workload, which occur as they are published.
type feed struct {
	client       *gcp.Client
	publisher    *pubsub.Publisher
	subscription string
	random       *mathrand.Rand
	hotShare     float64 // of clicks that are on one ad

	recent         [][]byte // to repeat
	sent, distinct int64
}

func newFeed(ctx context.Context, seed int64, hotShare float64) (*feed, error) {
	if os.Getenv("PUBSUB_EMULATOR_HOST") == "" {
		return nil, errors.New("it needs the emulator: run it as scripts/with-pubsub scripts/bench NAME")
	}
	client, err := gcp.NewClient(ctx, "bench")
	if err != nil {
		return nil, err
	}
	name := "t" + rand.Text()
	topic := "projects/bench/topics/" + name
	f := &feed{
		client:       client,
		subscription: "projects/bench/subscriptions/" + name,
		random:       mathrand.New(mathrand.NewPCG(uint64(seed), 0)),
		hotShare:     hotShare,
	}
	if _, err = client.TopicAdminClient.CreateTopic(ctx, &pubsubpb.Topic{Name: topic}); err == nil {
		_, err = client.SubscriptionAdminClient.CreateSubscription(ctx,
			&pubsubpb.Subscription{Name: f.subscription, Topic: topic})
	}
	if err == nil {
		f.publisher, err = pubsub.NewPublisher(ctx, topic)
	}
	return f, err
}

func (f *feed) close(ctx context.Context) error {
	err := f.client.SubscriptionAdminClient.DeleteSubscription(ctx,
		&pubsubpb.DeleteSubscriptionRequest{Subscription: f.subscription})
	return errors.Join(err, f.publisher.Close(ctx), f.client.Close())
}

func click(id int64, advertiser, ad string, at string) []byte {
	return fmt.Appendf(nil,
		`{"click_id":"%032x","ad_id":"%s","advertiser_id":"%s","clicked_at":"%s","user_id":"u_%d","country":"US"}`+"\n",
		id, ad, advertiser, at, id%50_000_000)
}

const ads = 2_000_000

func drawAd(random *mathrand.Rand, hotShare float64) int {
	if random.Float64() < hotShare {
		return 1
	}
	return int(math.Exp(math.Log(ads) * random.Float64()))
}

func advertiserOf(ad int) string { return fmt.Sprint("adv_", ad%20_000) }

// send publishes one message of n clicks. If probe is not empty, one of them is on an ad of that name.
func (f *feed) send(ctx context.Context, n int, probe string) error {
	const remembered = 100_000
	var data []byte
	now := time.Now().UTC().Format(time.RFC3339Nano)
	for i := range n {
		f.sent++
		if len(f.recent) == remembered && f.random.IntN(20) == 0 && (i > 0 || probe == "") {
			data = append(data, f.recent[f.random.IntN(remembered)]...)
			continue
		}
		ad := drawAd(f.random, f.hotShare)
		f.distinct++
		line := click(f.distinct, advertiserOf(ad), fmt.Sprint("ad_", ad), now)
		if i == 0 && probe != "" {
			line = click(f.distinct, probeTenant, probe, now)
		}
		data = append(data, line...)
		if len(f.recent) < remembered {
			f.recent = append(f.recent, line)
		} else {
			f.recent[f.distinct%remembered] = line
		}
	}
	return f.publisher.Publish(ctx, data, nil)
}
