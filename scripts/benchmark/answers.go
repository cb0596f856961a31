package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	answersPerSecond = 10_000 // clicks
	askingTime       = 25 * time.Second
	answersSettings  = "dedup: {fastHorizon: 2m}\nquotas: [{meter: clicks, period: month, limit: 1000000}]\n"
)

// answers times the API of serve while a stream writes: on an hour of clicks, and then on ten hours.
func answers(ctx context.Context, r *rig) ([]timing, error) {
	f, err := newFeed(ctx, r.seed, usualHotShare)
	if err != nil {
		return nil, err
	}
	dir, err := r.clicksFolder(answersSettings)
	if err != nil {
		return nil, err
	}
	hourAgo := time.Now().Truncate(time.Minute).Add(-time.Hour)
	older := history{Dir: dir, Seed: r.seed, From: hourAgo.Add(-9 * time.Hour), To: hourAgo, Final: true}
	progress("Writing nine hours of final rows, to publish later.")
	if err := r.writeHistory(ctx, older); err != nil {
		return nil, err
	}
	progress("Writing the last hour of fast rows.")
	if err := r.writeHistory(ctx, history{Dir: dir, Seed: r.seed, From: hourAgo}); err != nil {
		return nil, err
	}
	streaming, stop := context.WithCancel(ctx)
	defer stop()
	s, err := r.startStreamIn(streaming, dir, f)
	if err != nil {
		return nil, err
	}
	publishing, enough := context.WithCancel(streaming)
	defer enough()
	published := make(chan error, 1)
	go func() {
		var err error
		for start := time.Now(); publishing.Err() == nil && err == nil; err = f.send(streaming, clicksPerMessage, "") {
			time.Sleep(time.Until(start.Add(time.Duration(f.sent) * time.Second / answersPerSecond)))
		}
		published <- errors.Join(err, f.publisher.Flush(streaming))
	}()

	fmt.Println(
		"| History | Question | First s | Calls | Median ms | 95% ms | 99% ms | `serve` MB |\n" +
			"|---|---|--:|--:|--:|--:|--:|--:|",
	)
	if err := r.withServer(ctx, dir, func(api *server) error { return api.time(r.seed, "1 hour") }); err != nil {
		return nil, err
	}
	if err := older.publish(ctx); err != nil {
		return nil, err
	}
	err = r.withServer(ctx, dir, func(api *server) error {
		err := api.time(r.seed, "10 hours")
		enough()
		err = errors.Join(err, <-published)
		for counted := int64(0); err == nil && counted < f.distinct; time.Sleep(100 * time.Millisecond) {
			counted, err = s.counted()
		}
		if err = errors.Join(err, s.Process.Signal(syscall.SIGTERM), s.Wait()); err != nil {
			return err
		}
		fmt.Printf("\nThe stream counted %d clicks meanwhile.\n\n", f.distinct)
		return r.checkAPI(ctx, api)
	})
	return nil, errors.Join(err, f.close(ctx))
}

func spell(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func topOf(minute time.Time) string {
	return fmt.Sprintf("top?meter=clicks&by=ad_id&n=100&from=%s&to=%s", spell(minute), spell(minute.Add(time.Minute)))
}

// time asks each kind of question in turn, about ads as popular as clicks make them.
func (s *server) time(seed int64, history string) error {
	progress("Asking, with a history of %s.", history)
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	ad := func() int { return drawAd(random, usualHotShare) }
	questions := []struct {
		name  string
		path  func() string
		times []time.Duration
	}{
		{
			name: "One ad's last 60 minutes, by minute",
			path: func() string { return fmt.Sprint("usage?meter=clicks&last=60m&by=minute&where=ad_id=ad_", ad()) },
		},
		{name: "Top 100 of any of those minutes", path: func() string {
			return topOf(time.Now().Truncate(time.Minute).Add(-time.Duration(1+random.IntN(58)) * time.Minute))
		}},
		{name: "Top 100 of the open minute", path: func() string { return "top?meter=clicks&by=ad_id&n=100&last=1m" }},
		{name: "Quota check", path: func() string { return "quotas/check?meter=clicks&tenant=" + advertiserOf(ad()) }},
	}
	for end := (time.Time{}); end.IsZero() || time.Now().Before(end); {
		for i := range questions {
			time.Sleep(5 * time.Millisecond)
			path, start := questions[i].path(), time.Now()
			if _, err := s.get(path); err != nil {
				return err
			}
			questions[i].times = append(questions[i].times, time.Since(start))
		}
		if end.IsZero() {
			end = time.Now().Add(askingTime)
		}
	}
	for _, q := range questions {
		sorted := slices.Sorted(slices.Values(q.times[1:]))
		ms := func(percent int) float64 { return sorted[len(sorted)*percent/100].Seconds() * 1000 }
		fmt.Printf("| %s | %s | %.2f | %d | %.1f | %.1f | %.1f | %d |\n", history, q.name,
			q.times[0].Seconds(), len(sorted), ms(50), ms(95), ms(99), s.residentMB())
	}
	return nil
}

// checkAPI fails unless a server that has followed the stream says what the views do.
func (r *rig) checkAPI(ctx context.Context, s *server) error {
	progress("Checking the answers against the views.")
	time.Sleep(2 * time.Second) // which is how old a quota's numbers may be
	now := time.Now().UTC()
	from := now.Truncate(time.Minute).Add(-50 * time.Minute)
	minute := now.Add(-10 * time.Second).Truncate(time.Minute)
	adHour := fmt.Sprintf("usage?meter=clicks&by=minute&where=ad_id=ad_77&from=%s&to=%s",
		spell(from), spell(from.Add(time.Hour)))
	for path, sql := range map[string]string{
		adHour: fmt.Sprintf(
			`SELECT value FROM usage WHERE dimensions = '{"ad_id":"ad_77"}'
				AND window_start >= '%s' ORDER BY window_start`, spell(from)),
		topOf(minute): fmt.Sprintf(
			`SELECT dimensions->>'ad_id' AS key, value FROM usage
				WHERE window_start = '%s' ORDER BY value DESC, key LIMIT 100`, spell(minute)),
		"quotas/check?meter=clicks&tenant=adv_77": fmt.Sprintf(
			`SELECT SUM(value) AS used FROM usage WHERE tenant_id = 'adv_77' AND day >= '%s-01'`,
			now.Format("2006-01")),
	} {
		type row struct{ Key, Value, Used string }
		var got struct {
			row
			Rows []row
		}
		body, err := s.get(path)
		if err == nil {
			err = json.Unmarshal(body, &got)
		}
		viewed, queryErr := r.tallyline(ctx, s.Dir, "query", "--format", "json", sql)
		var want []row
		if err = errors.Join(err, queryErr); err == nil {
			err = json.Unmarshal([]byte("["+strings.Join(strings.Fields(string(viewed.stdout)), ",")+"]"), &want)
		}
		if got.Used != "" {
			got.Rows = []row{got.row}
		}
		if err != nil || len(want) == 0 || !slices.Equal(want, got.Rows) {
			return errors.Join(err, fmt.Errorf("%s gave %v, and the views %v", path, got.Rows, want))
		}
	}
	return nil
}
