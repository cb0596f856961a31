package pipelines

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines/claims"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// Dedup and corrections reach across files. An archive's index finds the ones that a run needs. Of
// plain files the warehouse keeps the identities, so that a run over today's file still notices a
// retry of yesterday's event, and reads yesterday's file too.

type runDay struct {
	runID string
	day   calendar.Day
}

type runSource struct{ runID, source string }

// relative is a file that the run was not given, and that has some of its identities on a day.
type relative struct {
	tables.Source
	day calendar.Day
	// unsure says that it was read under other input settings, so that its identities tell nothing.
	unsure bool
}

// unread is the files of earlier backfills that this one was not given.
type unread struct {
	sources map[runSource]tables.Source
	claimed map[runDay]bool // whether numbers that a run once had for a day will stay
	latest  map[string]string
	plan    *claims.Plan
}

func (r *run) unread(b *claims.Backfill, plan *claims.Plan) *unread {
	u := &unread{sources: map[runSource]tables.Source{}, claimed: map[runDay]bool{}, latest: map[string]string{}, plan: plan}
	for _, source := range r.publishedSources() {
		if u.latest[source.Source] = max(u.latest[source.Source], source.RunID); !b.Given[source.Digest] {
			u.sources[runSource{source.RunID, source.Source}] = source
		}
	}
	for path := range b.Paths {
		u.latest[path] = r.row.RunID
	}
	for _, source := range r.before.DaySources {
		u.claimed[runDay{source.RunID, source.Day}] = false
	}
	for _, claim := range claims.Current(tables.Backfill, r.before.Claims).All() {
		if len(claim.Span().Without(plan.Days[claim.Day])) > 0 {
			u.claimed[runDay{claim.RunID, claim.Day}] = true
		}
	}
	return u
}

// counts reports whether what a file had on a day still matters. Corrections, and days that its run
// did not publish, matter until its path is read with other content.
func (u *unread) counts(at runDay, path string) (tables.Source, bool) {
	source, known := u.sources[runSource{at.runID, path}]
	if stays, published := u.claimed[at]; published {
		return source, known && stays
	}
	return source, known && u.plan.Days[at.day].Empty() && (u.latest[path] == at.runID || u.sources[runSource{u.latest[path], path}].Digest == source.Digest)
}

// newFiles returns the paths of the files that no published backfill has read.
func (r *run) newFiles(sources []tables.Source) map[string]bool {
	read, fresh := r.digestsRead(), map[string]bool{}
	for _, source := range sources {
		if !read[source.Digest] {
			fresh[source.Source] = true
		}
	}
	return fresh
}

// ownIdentities returns those of the days that the run publishes and of new corrections, and the SQL
// for the rows that may share them.
func (r *run) ownIdentities(in Input, plan *claims.Plan) (own *index.Set, near string, err error) {
	var halves []byte
	first, last, corrects, fresh := tables.MicrosOf(r.job.Now), tables.Micros(0), false, r.newFiles(r.sources(in))
	for _, output := range r.report.Outputs {
		if output.Table != tables.IdentityBlocks.Name || output.Day != 0 && plan.Days[output.Day].Empty() || err != nil {
			continue
		}
		err = rowfile.Each(output.Path, func(rows []tables.Identities) (err error) {
			for i := 0; i < len(rows) && err == nil; i++ {
				if row := &rows[i]; row.OfDay != 0 || fresh[row.Source] {
					first, last, corrects = min(first, row.FirstArrival), max(last, row.LastArrival), corrects || row.OfDay == 0
					halves, err = base64.StdEncoding.AppendDecode(halves, []byte(row.Halves))
				}
			}
			return err
		})
	}
	if len(halves) == 0 || err != nil {
		return nil, "", err
	}
	horizon := time.Duration(r.Config.Dedup.FinalHorizon) + time.Second
	return index.NewSet(halves), fmt.Sprintf("(%t OR of_day = DATE '%s' OR last_arrival >= TIMESTAMP '%s' AND first_arrival <= TIMESTAMP '%s')",
		corrects, calendar.Day(0), first.Time().Add(-horizon).Format(time.DateTime), last.Time().Add(horizon).Format(time.DateTime)), nil
}

// relatives returns the unread files that share identities with what the run publishes.
func (r *run) relatives(ctx context.Context, in Input, b *claims.Backfill, plan *claims.Plan) (found []relative, err error) {
	u := r.unread(b, plan)
	if len(u.sources) == 0 {
		return nil, nil
	}
	own, near, err := r.ownIdentities(in, plan)
	if own == nil {
		return nil, err
	}
	reader, err := r.Warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	from, candidates := " FROM "+tables.IdentityBlocks.Name+" WHERE "+near, map[runDay][]tables.Source{}
	err = warehouse.Each(ctx, reader, "SELECT DISTINCT run_id, of_day, source"+from, func(row []warehouse.Cell) error {
		date, err := time.Parse(time.DateOnly, row[1].Text)
		at := runDay{row[0].Text, calendar.DayOf(date)}
		if source, counts := u.counts(at, row[2].Text); counts {
			candidates[at] = append(candidates[at], source)
		}
		return err
	})
	var halves []byte
	configs := claims.ConfigsOf(r.row, r.before)
	for at, sources := range candidates { // a query for each keeps the results small
		if then, unknown := configs.Of(at.runID); unknown == nil && then.Reading() != r.Config.Reading() {
			for _, source := range sources {
				found = append(found, relative{Source: source, day: at.day, unsure: true})
			}
		} else if err == nil {
			sql := fmt.Sprintf("SELECT source, halves%s AND run_id = '%s' AND of_day = DATE '%s'", from, at.runID, at.day)
			err = warehouse.Each(ctx, reader, sql, func(row []warehouse.Cell) (err error) {
				i := slices.IndexFunc(sources, func(s tables.Source) bool { return s.Source == row[0].Text })
				if i < 0 {
					return nil
				}
				if halves, err = base64.StdEncoding.AppendDecode(halves[:0], []byte(row[1].Text)); err == nil && own.HoldsAny(halves) {
					found = append(found, relative{Source: sources[i], day: at.day})
					sources = slices.Delete(sources, i, i+1)
				}
				return err
			})
		}
	}
	return found, err
}
