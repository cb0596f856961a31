package backfill

import (
	"context"

	"tallyline/internal/claims"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// The warehouse keeps the identities of plain files. So a run over today's file still notices a
// retry or a correction of yesterday's event, and reads yesterday's file too.

// linkedFile is one that the run was not given, and that has some of its identities on a day.
type linkedFile struct {
	source tables.Source
	day    calendar.Day
	// matches is nil if the stored identities tell nothing: they are damaged, or were read under
	// other input settings.
	matches []index.Match
	// staysFinal says that final numbers which it went into will stay on that day.
	staysFinal bool
}

// findLinkedFiles takes the files that the run has read.
func (c *computation) findLinkedFiles(
	ctx context.Context, plan *claims.Plan, read []tables.Source,
) ([]linkedFile, error) {
	unread := newUnreadFiles(c.request, c.history, plan)
	if len(unread.sources) == 0 {
		return nil, nil
	}
	own, err := c.identitiesToLookFor(plan, read)
	if len(own) == 0 || err != nil {
		return nil, err
	}
	reader, err := c.run.Warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	damaged, err := unread.withDamagedIdentities(reader)
	if err != nil {
		return nil, err
	}
	linked, err := unread.search(ctx, reader, index.NewSearch(own, horizonOf(c.run.Config)))
	return append(damaged, linked...), err
}

// identitiesToLookFor returns those of the days that the run publishes, and of new corrections. While
// records wait, those of their files count on any day, or the run would let the records go.
func (c *computation) identitiesToLookFor(plan *claims.Plan, read []tables.Source) ([]*index.Group, error) {
	unfinished := map[string]bool{}
	for _, source := range read {
		if !c.history.finished[source.Digest] {
			unfinished[source.Source] = true
		}
	}
	publishes := func(day calendar.Day) bool { return !plan.Days[day].Empty() }
	matters := func(day calendar.Day) bool {
		return publishes(day) || day == 0 || len(c.waiting) > 0 && plan.Kept[day] == nil
	}
	var own []*index.Group
	err := index.EachStaged(c.run.Report.Outputs, matters, func(group *index.Group) error {
		if publishes(group.Day) || unfinished[group.Entry.Source] {
			own = append(own, group)
		}
		return nil
	})
	return own, err
}

type runPath struct{ runID, path string }

// unreadFiles is the files of earlier backfills that this one was not given.
type unreadFiles struct {
	request *claims.Backfill
	plan    *claims.Plan
	sources map[runPath]tables.Source
	// stays has the days that each run once published, and whether any of those numbers will stay.
	stays map[tables.RunDay]bool
	// lastRun has the last run that read each path.
	lastRun map[string]string
}

func newUnreadFiles(request *claims.Backfill, past *history, plan *claims.Plan) *unreadFiles {
	u := &unreadFiles{
		request: request,
		plan:    plan,
		sources: map[runPath]tables.Source{},
		stays:   map[tables.RunDay]bool{},
		lastRun: map[string]string{},
	}
	for _, source := range past.readings {
		u.lastRun[source.Source] = source.RunID
		if !request.Given[source.Digest] {
			u.sources[runPath{source.RunID, source.Source}] = source
		}
	}
	for path := range request.Paths {
		u.lastRun[path] = request.Run.RunID
	}
	for _, source := range request.Before.DaySources {
		u.stays[source.RunDay()] = false
	}
	for _, claim := range past.final.All() {
		if len(claim.Span().Without(plan.Days[claim.Day])) > 0 {
			u.stays[claim.RunDay()] = true
		}
	}
	return u
}

// stillMatters reports whether what an unread file had on a day does. Corrections, and days that
// its run did not publish, matter until its path is read with other content.
func (u *unreadFiles) stillMatters(key index.Key) (tables.Source, bool) {
	source, isUnread := u.sources[runPath{key.RunID, key.Source}]
	if !isUnread {
		return source, false
	}
	if stays, published := u.stays[tables.RunDay{RunID: key.RunID, Day: key.Day}]; published {
		return source, stays
	}
	lastAtPath := u.sources[runPath{u.lastRun[key.Source], key.Source}]
	return source, u.plan.Days[key.Day].Empty() && lastAtPath.Digest == source.Digest
}

// withDamagedIdentities returns the files that may have any identity, and lets the reader skip theirs.
func (u *unreadFiles) withDamagedIdentities(reader warehouse.Reader) ([]linkedFile, error) {
	faults, err := warehouse.SkipDamaged(reader, tables.IdentityBlocks.Name)
	var linked []linkedFile
	for _, fault := range faults {
		for at := range u.sources {
			if at.runID != fault.RunID {
				continue
			}
			for day := fault.FirstDay; day <= fault.LastDay; day++ {
				if source, matters := u.stillMatters(index.Key{RunID: at.runID, Day: day, Source: at.path}); matters {
					linked = append(linked, linkedFile{source: source, day: day})
				}
			}
		}
	}
	return linked, err
}

// search returns the files in which the warehouse has identities that are looked for.
func (u *unreadFiles) search(ctx context.Context, reader warehouse.Reader, search *index.Search) ([]linkedFile, error) {
	keys, err := search.StoredKeys(ctx, reader)
	if err != nil {
		return nil, err
	}
	candidates := map[index.Key][]tables.Source{} // by run and day: a query for each keeps the results small
	for _, key := range keys {
		if source, matters := u.stillMatters(key); matters {
			key.Source = ""
			candidates[key] = append(candidates[key], source)
		}
	}
	configs := claims.ConfigsOf(u.request.Run, u.request.Before)
	var linked []linkedFile
	for key, sources := range candidates {
		then, err := configs.Of(key.RunID) // one that is not known is taken for the same
		if err == nil && then.Reading() != u.request.Config.Reading() {
			for _, source := range sources {
				linked = append(linked, linkedFile{source: source, day: key.Day})
			}
			continue
		}
		matches, err := search.StoredMatches(ctx, reader, key)
		if err != nil {
			return nil, err
		}
		linked = append(linked, u.withMatches(sources, key.Day, matches)...)
	}
	return linked, nil
}

// withMatches returns those of the files that have any of the matches.
func (u *unreadFiles) withMatches(sources []tables.Source, day calendar.Day, matches []index.Match) []linkedFile {
	byPath := map[string][]index.Match{}
	for _, match := range matches {
		byPath[match.Source] = append(byPath[match.Source], match)
	}
	var linked []linkedFile
	for _, source := range sources {
		if own := byPath[source.Source]; own != nil {
			stays := u.stays[tables.RunDay{RunID: source.RunID, Day: day}]
			linked = append(linked, linkedFile{source: source, day: day, matches: own, staysFinal: stays})
		}
	}
	return linked
}
