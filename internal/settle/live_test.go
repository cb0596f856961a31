package settle_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"tallyline/internal/demo"
	"tallyline/internal/settle"
	"tallyline/internal/testkit/fixture"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/schemas/config"
)

func TestAStreamStopsAtAnUnknownStatusAndLosesNothing(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, t.TempDir()
	archiveChanges(t, o.Archive, time.Now(),
		documentLine("bill", "1", "a", newYear, 10, 1),
		`{"kind":"payment","id":"1","party_id":"a","date":"2026-01-01","amount":7,"currency":"USD","status":"booked"}`)
	topic := fixture.NewTopic(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	following := o
	following.Subscription = demo.Subscription
	following.Watch = func(status *settle.Summary) {
		if status.Read > 0 {
			stop()
		}
	}

	_, err := settle.Run(ctx, s, following)
	if err == nil || !strings.Contains(err.Error(), `payment "booked"`) {
		t.Fatalf("got %v", err)
	}
	fixture.Equal(t, "parties in arrears", [][]string{{"0"}}, fixture.Rows(t, s, "SELECT count(*) FROM arrears"))

	s.Config.Settlement.Eligible = config.Statuses{"payment": {"booked"}}
	followUntil(t, s, o, topic, 2)
	fixture.Equal(t, "arrears", [][]string{{"a", "3"}}, fixture.Rows(t, s, "SELECT party, open_amount FROM arrears"))
}

func TestAStreamRejectsATombstoneWithoutItsDeletion(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, t.TempDir()
	now := time.Now()
	message := func(id, key, data string) files.Message {
		return files.Message{ID: id, PublishTime: now, OrderingKey: key, Data: []byte(data)}
	}
	a := fixture.Must(archive.Create(o.Archive))(t)
	for _, segment := range [][]files.Message{
		{message("1", `{"no":1}`, `{"kind":"payment","id":1,"__deleted":"true"}`)},
		{message("2", `{"no":2}`, ""), message("3", `{"no":1}`, ""), message("3", `{"no":1}`, "")},
	} {
		fixture.Must(a.Append(fixture.Must(a.Head())(t), now.UnixNano(), segment))(t)
	}

	summary := followUntil(t, s, o, fixture.NewTopic(t), 4)
	fixture.Equal(t, "skipped", 2, summary.Skipped)
	fixture.Equal(t, "rejects", [][]string{{"message 2", `{"no":2}`}}, fixture.Rows(t, s, "SELECT position, raw FROM rejects"))

	settleFile(t, s, o, `{"kind":"payment","id":2,"__deleted":"true"}`)
	fixture.Equal(t, "rejects after the deletion", [][]string{{"0"}}, fixture.Rows(t, s, "SELECT count(*) FROM rejects"))
}
