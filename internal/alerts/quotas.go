// Package alerts tells a webhook of each quota threshold that a tenant reaches, once.
package alerts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tallyline/internal/query"
	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/io/webhook"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

const (
	// QuotasEvery is how often a stream looks for crossings.
	QuotasEvery = 5 * time.Second
	// BilledQuotasEvery takes its place on BigQuery, where each look is billed.
	BilledQuotasEvery = 5 * time.Minute

	// alertsPerRun are recorded together. A sender that is killed repeats at most these.
	alertsPerRun = 50
	// refusedFor is how long a stream leaves alone an alert that the webhook has refused.
	refusedFor = 5 * time.Minute
)

// Alerter sends each crossing once. Streams and backfills take turns at that under a lock of its
// own, and find in the catalog what any of them has sent.
type Alerter struct {
	// Answers reads the quotas. The caller closes it.
	Answers *query.Answers

	setup   run.Setup
	sent    map[string]bool      // by the id of a crossing or a receipt
	refused map[string]time.Time // when the webhook last refused each crossing
}

// New returns nil if the config wants no alerts.
func New(s run.Setup) *Alerter {
	if len(s.Config.Quotas) == 0 || s.Config.Alerts.Webhook == "" {
		return nil
	}
	s.Waiting = func(string) {}
	s.Shared = "" // its runs have no workers
	return &Alerter{
		Answers: query.New(s.Config, s.Warehouse, query.Options{Now: s.Now, Brief: true}),
		setup:   s,
		sent:    map[string]bool{},
		refused: map[string]time.Time{},
	}
}

// Alert sends the crossings in the periods that touch some spans. If the webhook takes them all, it
// records the receipts too.
func (a *Alerter) Alert(ctx context.Context, spans calendar.Spans, receipts []string) error {
	crossings, err := a.unsent(ctx, spans)
	if err != nil {
		return err
	}
	left := &outbox{crossings: crossings, receipts: receipts}
	for len(left.crossings)+len(left.receipts) > 0 {
		err := a.withLock(ctx, func(r *run.Run) error { return a.sendBatch(ctx, r, left) })
		if err != nil {
			return err
		}
	}
	return nil
}

// outbox is what remains to be sent, and to be recorded after that.
type outbox struct {
	crossings []crossing
	receipts  []string
}

// withLock first learns what others have sent.
func (a *Alerter) withLock(ctx context.Context, do func(*run.Run) error) error {
	return a.setup.WithRun(ctx, tables.Alerting, func(r *run.Run) error {
		for _, alert := range r.Before.Alerts {
			a.sent[alert.Finding] = true
		}
		return do(r)
	})
}

// unsent leaves out the crossings that are known to be sent, or were refused a moment ago.
func (a *Alerter) unsent(ctx context.Context, spans calendar.Spans) ([]crossing, error) {
	reached, err := a.Answers.Reached(ctx, spans)
	if err != nil {
		return nil, err
	}
	var crossings []crossing
	for _, status := range reached {
		for _, threshold := range status.Reached {
			c := crossingOf(status, threshold)
			if !a.sent[c.ID] && a.setup.Now().Sub(a.refused[c.ID]) >= refusedFor {
				crossings = append(crossings, c)
			}
		}
	}
	return crossings, nil
}

// sendBatch posts some crossings, and records those that arrived even if a later one fails.
func (a *Alerter) sendBatch(ctx context.Context, r *run.Run, left *outbox) error {
	left.crossings = slices.DeleteFunc(left.crossings, func(c crossing) bool { return a.sent[c.ID] })
	ids, err := a.post(ctx, left)
	r.Row.Note = new(fmt.Sprint("quota alerts sent: ", len(ids)))
	if len(left.crossings) == 0 {
		ids = append(ids, left.receipts...)
		left.receipts = nil
	}
	return errors.Join(err, a.record(context.WithoutCancel(ctx), r, ids))
}

// post takes crossings from the outbox until a batch has arrived, and returns their ids. It goes on
// past one that the webhook refuses.
func (a *Alerter) post(ctx context.Context, left *outbox) ([]string, error) {
	var ids []string
	for len(left.crossings) > 0 && len(ids) < alertsPerRun {
		if err := ctx.Err(); err != nil {
			return ids, err
		}
		c := left.crossings[0]
		err := webhook.Post(ctx, a.setup.Config.Alerts.Webhook, c)
		switch {
		case webhook.Refused(err):
			notice.Printf("Cannot send quota alerts: %v to that of tenant %q, meter %s and period %s. "+
				"Going on with the others; it is tried again later.", err, c.Tenant, c.Meter, c.Period)
			a.refused[c.ID] = a.setup.Now()
			left.receipts = nil // the runs still owe this alert
		case err != nil:
			return ids, err
		default:
			ids = append(ids, c.ID)
		}
		left.crossings = left.crossings[1:]
	}
	return ids, nil
}

func (a *Alerter) record(ctx context.Context, r *run.Run, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	catalog := new(tables.Catalog)
	for _, id := range ids {
		a.sent[id] = true
		catalog.Alerts = append(catalog.Alerts, tables.Alert{RunID: r.Row.RunID, Finding: id})
	}
	return r.Publish(ctx, tables.Published, nil, catalog)
}
