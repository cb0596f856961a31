package job

import "tallyline/schemas/calendar"

// Aside says which records a backfill sets aside as rejects. Numbers whose files no longer exist
// cannot be computed again, so a record that would change them has to wait for those files.
type Aside struct {
	// Windows keep their numbers. Their unseen records are set aside, if they are of these Types.
	Windows calendar.Spans
	Types   []string
	// Pruned is the identities that such numbers may hold. Their unseen records are set aside on any day.
	Pruned []PrunedIdentity
	// Seen lists what final numbers have accounted for. All other records are unseen.
	Seen []Seen
}

// PrunedIdentity is an identity that a file which no longer exists may have.
type PrunedIdentity struct {
	Identity int64 // half of its fingerprint
	// Arrivals is when an original would be a repeat. A correction is held at any age.
	Arrivals calendar.Span
	// Again is the arrivals of its records that count as unseen, whichever file has them.
	Again []int64
}

// Seen says that a day's numbers account for a file's records up to a position.
type Seen struct {
	File int64
	Day  calendar.Day // zero for voids that name no day
	UpTo int64
}
