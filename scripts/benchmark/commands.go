package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const commandSettings = `prices: [{meter: api_calls, amount: "0.002", currency: USD}]
quotas: [{meter: api_calls, period: month, limit: 1000000}]
`

var timedCommands = []string{
	"init usage",
	"check usage",
	"backfill --input usage --period 2026-03",
	"stream --replay usage",
	"reconcile",
	"runs list",
	"query SELECT * FROM usage_monthly",
	"explain --meter api_calls --tenant t_77 --day 2026-03-12",
	"explain --key none",
	"usage --meter api_calls --day 2026-03-12 --by minute",
	"top --meter api_calls --day 2026-03-12",
	"quota --at 2026-03-12",
	"close --period 2026-03 --accept divergence",
}

var timedCalls = []string{
	"meters",
	"usage?meter=api_calls&from=2026-03-12&to=2026-03-13",
	"usage/compare?meter=api_calls&from=2026-03-12&to=2026-03-13",
	"top?meter=api_calls&from=2026-03-12&to=2026-03-13",
	"quotas?at=2026-03-12T12:00:00Z",
	"quotas/check?meter=api_calls&tenant=t_1&at=2026-03-12T12:00:00Z",
	"divergence", "divergence/days", "divergence/causes", "coverage", "runs", "rejects",
	"rejects/reasons", "statements", "statements/lines",
}

// commands times each command and each call of the API once, on a small and a large warehouse of the workload usage.
func commands(ctx context.Context, r *rig) ([]timing, error) {
	cells := map[string]string{}
	for _, events := range []int64{smallEvents, r.events} {
		dir, err := r.generate(ctx, workloads[0], events)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, "tallyline.yaml"),
				[]byte(workloads[0].file(".yaml")+commandSettings), 0o666)
		}
		for i := 0; i < len(timedCommands) && err == nil; i++ {
			var s sample
			if command := timedCommands[i]; command == "reconcile" {
				s, err = r.reconcile(ctx, dir)
			} else if sql, ok := strings.CutPrefix(command, "query "); ok {
				s, err = r.tallyline(ctx, dir, "query", sql)
			} else {
				s, err = r.tallyline(ctx, dir, strings.Fields(command)...)
			}
			cells[timedCommands[i]] += fmt.Sprintf(" %.2f |", s.wall.Seconds())
		}
		if err != nil {
			return nil, err
		}
		err = r.withServer(ctx, dir, func(api *server) (err error) {
			for _, call := range timedCalls {
				start := time.Now()
				_, failure := api.get(call)
				cells[call], err = cells[call]+fmt.Sprintf(
					" %.2f |",
					time.Since(start).Seconds(),
				), errors.Join(
					err,
					failure,
				)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	fmt.Println("| Command, or first call | Small s | Large s |\n|---|--:|--:|")
	for _, name := range append(timedCommands, timedCalls...) {
		fmt.Printf("| `%s` |%s\n", name, cells[name])
	}
	fmt.Println()
	return nil, nil
}
