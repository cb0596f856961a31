package tally

import (
	"fmt"

	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
)

// Correction is a correction that a backfill has to follow up: it changes another day than its own,
// or has no original among the files of the run.
type Correction struct {
	Identity uint64 // half of its fingerprint
	File     uint32
	Arrival  int64
	Target   calendar.Day // of a delivery that it replaces; zero if it has no original
	Void     *Void        // set if it is a void with nothing to remove
}

// Void is what the list of rejects needs to know of a void that matches no event.
type Void struct {
	Number   int64 // its position in the file
	Origin   event.Origin
	Tenant   string
	Occurred int64 // zero if it does not say
}

// Aside counts a file's records that were set aside as rejects.
type Aside struct {
	Records int64
	// ByIdentity is those of them that share an identity with a day whose files no longer exist.
	ByIdentity int64
}

// Plus returns the sum.
func (a Aside) Plus(other Aside) Aside {
	return Aside{Records: a.Records + other.Records, ByIdentity: a.ByIdentity + other.ByIdentity}
}

// WaitingReason is why a void that matches no event is a reject.
const WaitingReason = "waiting: this void matches no event; its tenant, type or identity is wrong, " +
	"or the event has not arrived, or its file no longer exists"

// WaitingKey is the key among rejects of a record that waits for other deliveries of its identity.
func WaitingKey(identity uint64, arrival int64) string {
	return fmt.Sprintf("waiting %016x %d", identity, arrival)
}

// ParseWaitingKey undoes WaitingKey.
func ParseWaitingKey(key string) (identity uint64, arrival int64, err error) {
	_, err = fmt.Sscanf(key, "waiting %x %d", &identity, &arrival)
	return identity, arrival, err
}
