package clear

import (
	"slices"

	"tallyline/schemas/document"
	"tallyline/schemas/keyed"
	"tallyline/schemas/wire"
)

// grouper groups the items of a bucket by key, reusing its memory. The items of a key form a linked list.
type grouper struct {
	last   keyed.Table[int] // each key's last item, counted from 1
	items  []link
	bodies []string
}

type link struct{ offset, previous int }

// each visits each key with its bodies, in their order. The strings stay valid, but the slice does not.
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
