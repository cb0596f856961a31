package clear

import (
	"slices"

	"tallyline/schemas/document"
	"tallyline/schemas/keyed"
	"tallyline/schemas/wire"
)

// grouper sorts the items of a bucket by key, reusing its memory.
type grouper struct {
	last   keyed.Table[int] // each key's last item, from 1
	items  []link
	bodies []string
}

type link struct{ offset, previous int }

// each gives visit strings that stay valid, in their order and in a slice that does not.
func (g *grouper) each(data []byte, visit func(key string, bodies []string)) {
	g.last.Reset()
	g.items = g.items[:0]
	for rest := data; len(rest) > 0; {
		offset := len(data) - len(rest)
		key, body := wire.CutBytes(rest)
		_, rest = wire.CutBytes(body)
		index, _ := g.last.Find(key)
		last := g.last.Value(index)
		g.items = append(g.items, link{offset, *last})
		*last = len(g.items)
	}
	text := document.Block(data)
	for index := range g.last.Len() {
		var key string
		g.bodies = g.bodies[:0]
		for at := *g.last.Value(index); at > 0; at = g.items[at-1].previous {
			item := text[g.items[at-1].offset:]
			key = item.Text()
			g.bodies = append(g.bodies, item.Text())
		}
		slices.Reverse(g.bodies)
		visit(key, g.bodies)
	}
}

// versions unpacks the versions of one document at a time.
type versions struct {
	values   []document.Version
	pointers []*document.Version
}

func (u *versions) unpack(key string, bodies ...string) []*document.Version {
	u.values = u.values[:0]
	u.pointers = u.pointers[:0]
	for _, body := range bodies {
		for block := document.Block(body); block != ""; {
			u.values = append(u.values, document.Version{})
			block.Version(key, &u.values[len(u.values)-1])
		}
	}
	for i := range u.values {
		u.pointers = append(u.pointers, &u.values[i])
	}
	return u.pointers
}

// appendStored packs versions as the warehouse will have them.
func appendStored(dst []byte, kept []*document.Version) []byte {
	for _, v := range kept {
		stored := *v
		stored.Stored = true
		dst = stored.Append(dst)
	}
	return dst
}
