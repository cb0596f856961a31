package backfill

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

type runSource struct{ runID, source string }

// relative is a file that the run was not given, and that has some of its identities on a day.
type relative struct {
	tables.Source
	day calendar.Day
	// unsure says that it was read under other input settings, so that its identities tell nothing.
	unsure bool
	shared []sharedBlock
}

// sharedBlock is some of those identities, and the arrivals at which another delivery would matter to them.
type sharedBlock struct {
	identities []uint64
	arrivals   calendar.Span
}

func namesOf(relatives []relative) []string {
	var names []string
	for _, file := range relatives {
		names = append(names, file.Source.Source)
	}
	return names
}

// unread is the files of earlier backfills that this one was not given.
type unread struct {
	sources map[runSource]tables.Source
	claimed map[run.RunDay]bool // whether numbers that a run once had for a day will stay
	latest  map[string]string
	plan    *claims.Plan
}

func unreadFiles(r *run.Run, b *claims.Backfill, plan *claims.Plan) *unread {
	u := &unread{sources: map[runSource]tables.Source{}, claimed: map[run.RunDay]bool{}, latest: map[string]string{}, plan: plan}
	for _, source := range publishedSourcesOf(r) {
		u.latest[source.Source] = max(u.latest[source.Source], source.RunID)
		if !b.Given[source.Digest] {
			u.sources[runSource{source.RunID, source.Source}] = source
		}
	}
	for path := range b.Paths {
		u.latest[path] = r.Row.RunID
	}
	for _, source := range r.Before.DaySources {
		u.claimed[run.RunDay{RunID: source.RunID, Day: source.Day}] = false
	}
	for _, claim := range claims.Current(tables.Backfill, r.Before.Claims).All() {
		if len(claim.Span().Without(plan.Days[claim.Day])) > 0 {
			u.claimed[run.RunDay{RunID: claim.RunID, Day: claim.Day}] = true
		}
	}
	return u
}

// counts reports whether what a file had on a day still matters. Corrections, and days that its run
// did not publish, matter until its path is read with other content.
func (u *unread) counts(at run.RunDay, path string) (tables.Source, bool) {
	source, known := u.sources[runSource{at.RunID, path}]
	if stays, published := u.claimed[at]; published {
		return source, known && stays
	}
	return source, known && u.plan.Days[at.Day].Empty() && (u.latest[path] == at.RunID || u.sources[runSource{u.latest[path], path}].Digest == source.Digest)
}

// withLostIdentities returns the files whose stored identities are damaged, and so may be any.
func (u *unread) withLostIdentities(reader warehouse.Reader) (found []relative, err error) {
	faults, err := warehouse.SkipDamaged(reader, tables.IdentityBlocks.Name)
	for _, fault := range faults {
		for key := range u.sources {
			for day := fault.FirstDay; day <= fault.LastDay && key.runID == fault.RunID; day++ {
				if source, counts := u.counts(run.RunDay{RunID: key.runID, Day: day}, key.source); counts {
					found = append(found, relative{Source: source, day: day, unsure: true})
				}
			}
		}
	}
	return found, err
}

// pathsOutside returns the paths of the files that have none of some digests.
func pathsOutside(read map[string]bool, sources []tables.Source) map[string]bool {
	fresh := map[string]bool{}
	for _, source := range sources {
		if !read[source.Digest] {
			fresh[source.Source] = true
		}
	}
	return fresh
}

// ownIdentities returns those of the days that the run publishes and of new corrections, and the SQL
// for the rows that may share them. While records wait, their files count on any day, or they would be let go.
func ownIdentities(r *run.Run, in run.Input, plan *claims.Plan, waiting bool) (own *index.Set, near string, err error) {
	var halves []byte
	first := tables.MicrosOf(r.Job.Now)
	last := tables.Micros(0)
	corrects := false
	fresh := pathsOutside(digestsFinished(r.Before), r.Sources(in))
	for _, output := range r.Report.Outputs {
		published := !plan.Days[output.Day].Empty()
		matters := published || output.Day == 0 || waiting && plan.Kept[output.Day] == nil
		if output.Table != tables.IdentityBlocks.Name || !matters || err != nil {
			continue
		}
		err = rowfile.Each(output.Path, func(rows []tables.Identities) (err error) {
			for i := 0; i < len(rows) && err == nil; i++ {
				if row := &rows[i]; published || fresh[row.Source] {
					first = min(first, row.FirstArrival)
					last = max(last, row.LastArrival)
					corrects = corrects || row.OfDay == 0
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

// findRelatives returns the unread files that share identities with what the run publishes.
func findRelatives(
	ctx context.Context, r *run.Run, in run.Input, b *claims.Backfill, plan *claims.Plan, waiting bool,
) (found []relative, err error) {
	u := unreadFiles(r, b, plan)
	if len(u.sources) == 0 {
		return nil, nil
	}
	own, near, err := ownIdentities(r, in, plan, waiting)
	if own == nil {
		return nil, err
	}
	reader, err := r.Warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	found, err = u.withLostIdentities(reader)
	if err != nil {
		return nil, err
	}
	from := " FROM " + tables.IdentityBlocks.Name + " WHERE " + near
	candidates := map[run.RunDay][]tables.Source{}
	err = warehouse.Each(ctx, reader, "SELECT DISTINCT run_id, of_day, source"+from, func(row []warehouse.Cell) error {
		date, err := time.Parse(time.DateOnly, row[1].Text)
		at := run.RunDay{RunID: row[0].Text, Day: calendar.DayOf(date)}
		if source, counts := u.counts(at, row[2].Text); counts {
			candidates[at] = append(candidates[at], source)
		}
		return err
	})
	horizon := time.Duration(r.Config.Dedup.FinalHorizon)
	configs := claims.ConfigsOf(r.Row, r.Before)
	for at, sources := range candidates { // a query for each keeps the results small
		if then, unknown := configs.Of(at.RunID); unknown == nil && then.Reading() != r.Config.Reading() {
			for _, source := range sources {
				found = append(found, relative{Source: source, day: at.Day, unsure: true})
			}
		} else if err == nil {
			var shared map[string][]sharedBlock
			shared, err = sharedBlocks(ctx, reader, from, at, own, horizon)
			for _, source := range sources {
				if blocks := shared[source.Source]; blocks != nil {
					found = append(found, relative{Source: source, day: at.Day, shared: blocks})
				}
			}
		}
	}
	return found, err
}

// sharedBlocks returns, by path, those of a run's identities on a day that are in a set.
func sharedBlocks(
	ctx context.Context, reader warehouse.Reader, from string, at run.RunDay, own *index.Set, horizon time.Duration,
) (map[string][]sharedBlock, error) {
	d := reader.Dialect()
	shared := map[string][]sharedBlock{}
	sql := fmt.Sprintf("SELECT source, halves, %s, %s%s AND run_id = '%s' AND of_day = DATE '%s'",
		d.Steps("first_arrival", 0, 1), d.Steps("last_arrival", 0, 1), from, at.RunID, at.Day)
	var halves []byte
	err := warehouse.Each(ctx, reader, sql, func(row []warehouse.Cell) (err error) {
		halves, err = base64.StdEncoding.AppendDecode(halves[:0], []byte(row[1].Text))
		if err != nil || !own.HoldsAny(halves) {
			return err
		}
		first, firstErr := strconv.ParseInt(row[2].Text, 10, 64)
		last, lastErr := strconv.ParseInt(row[3].Text, 10, 64)
		block := sharedBlock{arrivals: calendar.Always} // a correction applies at any age
		if at.Day != 0 {
			block.arrivals.From = time.Unix(first, 0).Add(-horizon).UnixNano()
			block.arrivals.To = time.Unix(last+1, 0).Add(horizon).UnixNano()
		}
		for half := range slices.Chunk(halves, 8) {
			if own.HoldsAny(half) {
				block.identities = append(block.identities, binary.LittleEndian.Uint64(half))
			}
		}
		shared[row[0].Text] = append(shared[row[0].Text], block)
		return errors.Join(firstErr, lastErr)
	})
	return shared, err
}
