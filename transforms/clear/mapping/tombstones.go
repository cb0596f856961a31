package mapping

import (
	"bytes"
	"errors"
	"sync"

	"github.com/valyala/fastjson"

	"tallyline/io/files"
)

// Tombstones pairs tombstones with deletions. Debezium follows each deletion with a tombstone, which
// adds nothing. But its flattening by default sends only the tombstone, which has neither the row nor
// a position, so one without a deletion is rejected. Readers may share it.
type Tombstones struct {
	mutex     sync.Mutex
	deletions map[tombstoneKey]int // that have no tombstone yet
	waiting   []tombstone
}

// tombstoneKey is what a deletion shares with its tombstone: the ordering key of their messages, or else the file.
type tombstoneKey struct{ orderingKey, file string }

func keyOf(record *files.Record, source string) tombstoneKey {
	if record.Message != nil {
		return tombstoneKey{orderingKey: record.Message.OrderingKey}
	}
	return tombstoneKey{file: source}
}

type tombstone struct {
	record files.Record
	source string
}

func (t *Tombstones) addDeletion(key tombstoneKey) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.deletions == nil {
		t.deletions = map[tombstoneKey]int{}
	}
	t.deletions[key]++
}

// pair uses up a deletion, if there is one. One whose key names its row also answers for redeliveries.
func (t *Tombstones) pair(key tombstoneKey) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.deletions[key] == 0 {
		return false
	}
	if idInKey(key.orderingKey) == "" {
		t.deletions[key]--
	}
	return true
}

// hold keeps a copy of a tombstone whose deletion may be in another chunk.
func (t *Tombstones) hold(record *files.Record, source string) {
	held := tombstone{record: *record, source: source}
	held.record.Raw = bytes.Clone(record.Raw)
	if m := record.Message; m != nil {
		held.record.Message = &files.Message{ID: m.ID, PublishTime: m.PublishTime, OrderingKey: m.OrderingKey}
		if m.OrderingKey != "" {
			held.record.Raw = []byte(m.OrderingKey)
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.waiting = append(t.waiting, held)
}

var errBareTombstone = errors.New(
	"the tombstone has no deletion beside it, so it is unknown which document is gone; " +
		"settle a deletion of that document, and set delete.tombstone.handling.mode=rewrite in Debezium's flattening")

// mostDeletions bounds what a stream without tombstones remembers.
const mostDeletions = 100_000

// Flush tells the handler of each source what became of the tombstones that were held. No reader may be at work.
func (t *Tombstones) Flush(handlerOf func(source string) Handler) {
	for _, held := range t.waiting {
		key := keyOf(&held.record, held.source)
		switch id := idInKey(key.orderingKey); {
		case t.pair(key):
			handlerOf(held.source).Skip(noRow)
		case id != "":
			handlerOf(held.source).Reject(&held.record, &DocumentFault{error: errBareTombstone, ID: id})
		default:
			handlerOf(held.source).Reject(&held.record, errBareTombstone)
		}
	}
	t.waiting = nil
	if len(t.deletions) > mostDeletions {
		clear(t.deletions)
	}
}

// idInKey reads the primary key that Debezium Server sends as the ordering key: its column id, or its only one.
func idInKey(orderingKey string) string {
	key, err := fastjson.Parse(orderingKey)
	if err != nil {
		return ""
	}
	if key.Exists("payload") {
		key = key.Get("payload")
	}
	id := key.Get("id")
	if columns := key.GetObject(); columns != nil && columns.Len() == 1 {
		columns.Visit(func(_ []byte, only *fastjson.Value) { id = only })
	}
	switch {
	case id == nil:
		return ""
	case id.Type() == fastjson.TypeNumber:
		return id.String()
	}
	return string(id.GetStringBytes())
}

// readTombstone skips one that directly follows its deletion, and holds any other until Flush.
func (r *Reader) readTombstone(followsDeletion bool) {
	if followsDeletion && r.Tombstones.pair(keyOf(r.record, r.chunk.Source)) {
		r.to.Skip(noRow)
		return
	}
	r.Tombstones.hold(r.record, r.chunk.Source)
}
