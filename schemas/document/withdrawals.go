package document

import "slices"

// withdrawn is the content of a withdrawal: a version which says that its file's readings under
// earlier mappings never made this document. Unlike a deletion it has no position, so it neither
// ends the versions of other files nor makes a later one stale.
var withdrawn = Content{Deleted: true, Status: "withdrawn"}

// IsWithdrawal reports whether Withdrawals made the content.
func (c *Content) IsWithdrawal() bool { return c.Deleted && c.Status == withdrawn.Status }

// Withdrawals takes the versions of one document in a run that reads some files again, under a
// mapping that may give their rows other ids. It returns a withdrawal for each of those files that
// made the document before and no longer does. A leftover is a document whose current version goes.
func (r *Resolver) Withdrawals(
	versions []*Version, remapped map[Source]bool, mapping int64,
) (withdrawals []*Version, leftover bool) {
	isOld := func(v *Version) bool { return v.Stored && remapped[v.Source] && v.Mapping < mapping }
	if !slices.ContainsFunc(versions, isOld) {
		return nil, false
	}
	current := r.Resolve(versions).Current
	if current == nil || current.Deleted {
		return nil, false
	}
	// Old versions that another file has superseded go too, or they would return if that was withdrawn.
	leftover = isOld(current)
	stillMakes := func(v *Version) bool { return !v.Stored && (!leftover || r.agree(v, current)) }
	if slices.ContainsFunc(versions, stillMakes) {
		return nil, false
	}
	for _, v := range versions {
		sameFile := func(w *Version) bool { return w.Source == v.Source }
		if isOld(v) && !slices.ContainsFunc(withdrawals, sameFile) {
			withdrawal := &Version{Kind: v.Kind, ID: v.ID, Content: withdrawn, Source: v.Source, Mapping: mapping}
			withdrawals = append(withdrawals, withdrawal)
		}
	}
	return withdrawals, leftover
}

// withoutWithdrawn separates the withdrawals from the other versions, and drops those that they withdraw.
func withoutWithdrawn(versions []*Version) (rest, withdrawals []*Version) {
	for _, v := range versions {
		if v.IsWithdrawal() {
			withdrawals = append(withdrawals, v)
		}
	}
	if withdrawals == nil {
		return versions, nil
	}
	for _, v := range versions {
		withdraws := func(w *Version) bool { return w.Source == v.Source && w.Mapping > v.Mapping }
		if !v.IsWithdrawal() && !slices.ContainsFunc(withdrawals, withdraws) {
			rest = append(rest, v)
		}
	}
	return rest, withdrawals
}
