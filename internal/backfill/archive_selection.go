package backfill

import (
	"context"
	"maps"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// An archive's index says which days and identities each file has. So a backfill can plan before it
// reads, and leave most of the archive unread.

// archivesOf returns the archives among a run's input.
func archivesOf(in run.Input) []*archive.Archive {
	byDir := map[string]*archive.Archive{}
	for _, file := range in.Files {
		if a := in.ArchiveOf(file); a != nil {
			byDir[a.Dir] = a
		}
	}
	return slices.Collect(maps.Values(byDir))
}

// selectFiles returns those of the given files that the run has to read, and tells the request
// which days they are enough for.
func (c *computation) selectFiles(ctx context.Context) ([]files.File, error) {
	in, request := c.options.Input, c.request
	entries, err := c.survey(ctx, in)
	if err != nil {
		return nil, err
	}
	plan, err := request.Plan()
	if err != nil {
		return nil, err
	}
	archives := archivesOf(in)
	retries, err := findPrunedRetries(request, c.history, plan, archives, entries, c.options.AcceptRetries)
	if err != nil {
		return nil, err
	}
	c.held.addMatches(retries)

	request.Whole = plan.DaySet()
	incomplete, err := findIncompleteWindows(request, c.history, archives)
	if err != nil {
		return nil, err
	}
	if c.incomplete, err = incomplete.leaveOut(request); err != nil {
		return nil, err
	}

	needed, err := neededEntries(request, c.history, entries, incomplete)
	var selected []files.File
	for i, file := range in.Files {
		if needed[entries[i]] {
			selected = append(selected, file)
		}
	}
	return selected, err
}

// survey returns the entry of each file, and tells the request what a reading of them all would.
func (c *computation) survey(ctx context.Context, in run.Input) ([]*index.Entry, error) {
	entries, err := entriesOf(c.run.Config, time.Unix(0, c.run.Job.Now), in)
	if err != nil {
		return nil, err
	}
	sources := c.run.Sources(in)
	for i, entry := range entries {
		sources[i].Digest = entry.Digest
		c.request.Given[entry.Digest] = true
		for _, group := range entry.Groups {
			if group.Day != 0 {
				c.request.Need(group.Day, entry.Digest, sources[i].Source)
			}
		}
	}
	newest := limitToComplete(c.request, in, entries)
	c.run.Row.ArchiveThrough = tables.Optional(tables.MicrosOf(newest))
	c.forgetChanged(sources)
	return entries, c.locateEarlierFiles(ctx, in, sources)
}

func entriesOf(c *config.Config, now time.Time, in run.Input) ([]*index.Entry, error) {
	entries := make([]*index.Entry, len(in.Files))
	err := parcel.Share(parcel.Numbers(len(entries)), func(_, i int) (err error) {
		entries[i], err = index.Of(c, now, in.ArchiveOf(in.Files[i]), in.Files[i])
		return err
	})
	return entries, err
}

// limitToComplete tells the request for which arrivals its archives are complete, and keeps it from
// the windows that are still open in any of them. It returns the newest arrival that they may hold.
func limitToComplete(request *claims.Backfill, in run.Input, entries []*index.Entry) (newest int64) {
	var complete []calendar.Span
	marks := map[string]int64{} // by the id of the archive
	for i, entry := range entries {
		a := in.ArchiveOf(in.Files[i])
		if a == nil || entry.Newest == 0 { // a plain file, or an archive's corrections
			continue
		}
		complete = append(complete, entry.Completes)
		newest = max(newest, entry.Newest)
		marks[a.ID] = max(marks[a.ID], entry.Completes.To)
	}
	for _, mark := range marks {
		closed := max(0, request.Config.Calendar().ClosedBefore(mark))
		request.Closed = min(request.Closed, closed)
	}
	request.Covered = calendar.Union(complete...)
	return newest
}

// neededEntries returns the files that are new or touch a day to compute, and those that share
// identities with them. A new file may change a day that it does not touch, by a correction or an
// earlier arrival. Unless the request has a range, such days are added to it.
func neededEntries(
	request *claims.Backfill, past *history, entries []*index.Entry, incomplete incompleteWindows,
) (map[*index.Entry]bool, error) {
	sharing, err := sharingGroups(request, past, entries)
	if err != nil {
		return nil, err
	}
	days := len(request.Whole)
	for _, group := range sharing {
		if group.Day != 0 && request.Range.Empty() && !incomplete.touch(group.Day) {
			request.Whole[group.Day] = true
		}
	}
	if len(request.Whole) > days {
		if sharing, err = sharingGroups(request, past, entries); err != nil {
			return nil, err
		}
	}

	needed := map[*index.Entry]bool{}
	isComputed := func(group *index.Group) bool { return request.Whole[group.Day] }
	for _, entry := range entries {
		isNew := entry.Records > 0 && !past.finished[entry.Digest]
		needed[entry] = isNew || slices.ContainsFunc(entry.Groups, isComputed)
	}
	for _, group := range sharing {
		needed[group.Entry] = true
	}
	return needed, nil
}

// sharingGroups returns the other groups that share identities with those of new files, or of the
// days to compute.
func sharingGroups(request *claims.Backfill, past *history, entries []*index.Entry) ([]*index.Group, error) {
	var asked, others []*index.Group
	for _, group := range index.GroupsOf(entries) {
		if !past.finished[group.Entry.Digest] || request.Whole[group.Day] {
			asked = append(asked, group)
		} else {
			others = append(others, group)
		}
	}
	return index.NewSearch(asked, horizonOf(request.Config)).Sharing(others)
}

func horizonOf(c *config.Config) time.Duration { return time.Duration(c.Dedup.FinalHorizon) }
