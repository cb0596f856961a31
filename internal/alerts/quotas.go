// Package alerts tells a webhook of each quota threshold that a tenant reaches, once.
package alerts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"tallyline/internal/query"
	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/io/webhook"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

const (
	// A stream looks for crossings this often. On BigQuery each look is billed.
	QuotasEvery       = 5 * time.Second
	BilledQuotasEvery = 5 * time.Minute
	// alertsPerRun are recorded together. A sender that is killed repeats at most these.
	alertsPerRun = 50
	// owedFor is how long the next runs try to send the alerts that one could not.
	owedFor = 7 * 24 * time.Hour
	// refusedFor is how long a stream leaves alone an alert that the webhook has refused.
	refusedFor = 5 * time.Minute
)

// crossing is what the webhook gets. Its text names no tenant, so a chat has nothing to interpret.
type crossing struct {
	Text      string        `json:"text"`
	ID        string        `json:"id"`
	Threshold config.Number `json:"threshold"`
	query.QuotaStatus
}

func crossingOf(s query.QuotaStatus, threshold config.Number) crossing {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %s %s", s.Meter, s.Tenant, s.Period, s.Unit, s.Quota, threshold))
	percent := decimal.Format(new(big.Int).Mul(threshold.Units(), big.NewInt(100)), decimal.Scale)
	return crossing{
		Text: fmt.Sprintf("Tallyline: a tenant has reached %s%% of its quota of %s for %s. See the view quota_status.", percent, s.Meter, s.Period),
		ID:   fmt.Sprintf("quota-%x", id[:16]), Threshold: threshold, QuotaStatus: s,
	}
}

// alerter sends each crossing once. Streams and backfills take turns at that under a lock of its own,
// and find in the catalog what any of them has sent.
type alerter struct {
	run.Setup
	Answers *query.Answers
	sent    map[string]bool
	refused map[string]time.Time
}

// New returns nil if the config wants no alerts.
func New(s run.Setup) *alerter {
	if len(s.Config.Quotas) == 0 || s.Config.Alerts.Webhook == "" {
		return nil
	}
	s.Waiting, s.Shared = func(string) {}, ""
	return &alerter{s, query.New(s.Config, s.Warehouse, query.Options{Now: s.Now, Brief: true}), map[string]bool{}, map[string]time.Time{}}
}

func (a *alerter) withTurn(ctx context.Context, do func(*run.Run) error) error {
	return a.WithRun(ctx, tables.Alerting, func(r *run.Run) error {
		for _, alert := range r.Before.Alerts {
			a.sent[alert.Finding] = true
		}
		return do(r)
	})
}

// unsent returns the crossings in the periods that touch some spans, less those known to be sent.
func (a *alerter) unsent(ctx context.Context, spans calendar.Spans) (crossings []crossing, err error) {
	reached, err := a.Answers.Reached(ctx, spans)
	for _, status := range reached {
		for _, threshold := range status.Reached {
			if c := crossingOf(status, threshold); !a.sent[c.ID] && a.Now().Sub(a.refused[c.ID]) >= refusedFor {
				crossings = append(crossings, c)
			}
		}
	}
	return crossings, err
}

// send posts the crossings, and goes on past one that is refused. If all arrive, it records the receipts as well.
func (a *alerter) send(ctx context.Context, crossings []crossing, receipts []string) (err error) {
	for err == nil && len(crossings)+len(receipts) > 0 {
		err = a.withTurn(ctx, func(r *run.Run) (err error) {
			var done []string
			for crossings = slices.DeleteFunc(crossings, func(c crossing) bool { return a.sent[c.ID] }); len(crossings) > 0 && len(done) < alertsPerRun; crossings = crossings[1:] {
				if err = ctx.Err(); err == nil {
					err = webhook.Post(ctx, a.Config.Alerts.Webhook, crossings[0])
				}
				if c := crossings[0]; webhook.Refused(err) {
					notice.Printf("Cannot send quota alerts: %v to that of tenant %q, meter %s and period %s. Going on with the others; it is tried again later.", err, c.Tenant, c.Meter, c.Period)
					a.refused[c.ID], receipts, err = a.Now(), nil, nil
					continue
				}
				if err != nil {
					break
				}
				done = append(done, crossings[0].ID)
			}
			r.Row.Note = new(fmt.Sprint("quota alerts sent: ", len(done)))
			if len(crossings) == 0 {
				done, receipts = append(done, receipts...), nil
			}
			return errors.Join(err, a.record(context.WithoutCancel(ctx), r, done))
		})
	}
	return err
}

func (a *alerter) record(ctx context.Context, r *run.Run, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	catalog := new(tables.Catalog)
	for _, id := range ids {
		a.sent[id], catalog.Alerts = true, append(catalog.Alerts, tables.Alert{RunID: r.Row.RunID, Finding: id})
	}
	return r.Publish(ctx, tables.Published, nil, catalog)
}

// owed returns the ranges of the recent runs that have no receipt for their alerts, and those receipts.
func (a *alerter) owed(r *run.Run) (spans []calendar.Span, receipts []string) {
	runs := r.Before.LatestRuns()
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		run := runs[id]
		receipt := fmt.Sprintf("quotas-after-%s-%d", id, run.Revision)
		changedNumbers := (run.Kind == tables.Backfill || run.Kind == tables.Stream) && (run.State == tables.Published || run.State == tables.Reverted)
		if changedNumbers && run.RangeFrom != nil && run.RangeTo != nil && run.FinishedAt != nil && a.Now().Sub(run.FinishedAt.Time()) < owedFor && !a.sent[receipt] {
			spans = append(spans, calendar.Span{From: run.RangeFrom.Nanos(), To: run.RangeTo.Nanos()})
			receipts = append(receipts, receipt)
		}
	}
	return spans, receipts
}

// topical returns the times whose periods are worth an alert: recent ones, and the warehouse's newest day.
func (a *alerter) topical(r *run.Run) calendar.Spans {
	return calendar.Union(a.Config.Calendar().Span(r.NewestDay()), calendar.Span{From: a.Now().Add(-owedFor).UnixNano(), To: calendar.Always.To})
}

// AfterRun sends what a backfill or replay has crossed. Its numbers stand whatever happens here.
func AfterRun(ctx context.Context, s run.Setup) {
	a := New(s)
	if a == nil {
		return
	}
	defer a.Answers.Close()
	now := s.Now().UnixNano()
	var spans []calendar.Span
	var receipts []string
	err := a.withTurn(ctx, func(r *run.Run) error {
		spans, receipts = a.owed(r)
		spans = calendar.Union(spans...).Intersect(a.topical(r))
		return nil
	})
	if err == nil {
		err = a.Alert(ctx, calendar.Union(append(spans, calendar.Span{From: now, To: now + 1})...), receipts)
	}
	if err != nil {
		notice.Printf("Cannot send quota alerts: %v. The next backfill or replay tries again.", err)
	}
}

func (a *alerter) Alert(ctx context.Context, spans calendar.Spans, receipts []string) error {
	crossings, err := a.unsent(ctx, spans)
	if err != nil {
		return err
	}
	return a.send(ctx, crossings, receipts)
}
