package decode

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"
	"github.com/zeebo/xxh3"

	"tallyline/io/files"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
)

// value is one property of the current record: text, an object or array, or neither if absent.
type value struct {
	text []byte
	tree *fastjson.Value
}

// node is a property that some record has had.
type node struct {
	key      string
	name     string // the dotted path
	slot     int    // where its value goes, or unread
	seed     uint64 // for hashing its value
	unhashed bool   // see plan.unhashed
	partOf   []int  // those of the plan's wholes that its name begins with

	children map[string]*node
	usual    []*node // the children of the last record, in order, which the next mostly repeats
}

const (
	// unread stands for no slot.
	unread = -1
	// Past these bounds nodes are made afresh, so odd keys cannot fill the memory.
	maxCachedNodes = 10_000
	maxNameBytes   = 1 << 10
)

// properties walks records. It keeps the values that the plan reads, and hashes all of them in a
// way that does not depend on their order or on the file's format.
type properties struct {
	plan     *plan
	times    instant.Parser
	columns  []*node // of the current CSV file
	values   []value
	hasParts []bool // by the plan's wholes
	content  xxh3.Uint128

	root    *node
	cached  int
	parsers []*fastjson.Parser
	parsed  int    // parsers in use by the current record
	text    []byte // holds the current record's numbers
	tooDeep bool
	shapes  shapes
}

func newProperties(p *plan) *properties {
	return &properties{
		plan:     p,
		times:    instant.Parser{Zone: p.config.Input.Timezone.Location(), Layout: p.config.Input.TimeLayout},
		values:   make([]value, len(p.slots)),
		hasParts: make([]bool, len(p.wholes)),
		root:     &node{slot: unread},
	}
}

func (p *properties) setColumns(layout *files.Layout) {
	p.columns = p.columns[:0]
	for i := 0; layout != nil && i < len(layout.Columns); i++ {
		p.columns = append(p.columns, p.newNode(p.root, layout.Columns[i]))
	}
}

// reset starts a new record.
func (p *properties) reset() {
	p.forget()
	p.content = xxh3.Uint128{}
	p.parsed = 0
	p.text = p.text[:0]
	p.tooDeep = false
}

func (p *properties) forget() {
	clear(p.values)
	clear(p.hasParts)
}

var errTooMany = errors.New("too many values")

// hasTooMany counts the values of a large record before the parser spends 300 bytes on each.
func hasTooMany(text []byte) bool {
	if len(text) <= 2*event.MaxValues { // each takes two bytes at least
		return false
	}
	values, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	return values > event.MaxValues
}

func (p *properties) parse(text []byte) (*fastjson.Value, error) {
	if hasTooMany(text) {
		return nil, errTooMany
	}
	if p.parsed == len(p.parsers) {
		p.parsers = append(p.parsers, new(fastjson.Parser))
	}
	p.parsed++
	return p.parsers[p.parsed-1].ParseBytes(text)
}

// child returns the node of the key that stands at a position among its parent's.
func (p *properties) child(parent *node, position int, key []byte) *node {
	if position < len(parent.usual) && parent.usual[position].key == string(key) {
		return parent.usual[position]
	}
	child := parent.children[string(key)]
	if child == nil {
		child = p.newNode(parent, string(key))
		if p.cached >= maxCachedNodes || len(key) > maxNameBytes {
			return child
		}
		if parent.children == nil {
			parent.children = map[string]*node{}
		}
		parent.children[child.key] = child
		p.cached++
	}
	if position == len(parent.usual) && position < len(parent.children) {
		parent.usual = append(parent.usual, child)
	} else if position < len(parent.usual) {
		parent.usual[position] = child
	}
	return child
}

func (p *properties) newNode(parent *node, key string) *node {
	n := &node{key: key, name: key, slot: unread}
	if parent != p.root {
		n.name = parent.name + "." + key
	}
	if slot, ok := p.plan.slots[n.name]; ok {
		n.slot = slot
		n.unhashed = p.plan.unhashed[slot]
	}
	for i, whole := range p.plan.wholes {
		if strings.HasPrefix(n.name, whole+".") {
			n.partOf = append(n.partOf, i)
		}
	}
	n.seed = xxh3.HashString(property.Fold(n.name))
	if len(n.name) > maxNameBytes {
		n.name = fmt.Sprint("\x00", n.seed)
	}
	return n
}

func (p *properties) walk(n *node, v *fastjson.Value, depth int) {
	if p.shapes.learning && p.parsed == 1 {
		p.study(n, v, depth)
	}
	switch v.Type() {
	case fastjson.TypeString:
		p.leaf(n, v.GetStringBytes(), depth)
	case fastjson.TypeObject, fastjson.TypeArray:
		if n.slot != unread {
			p.values[n.slot].tree = v
		}
		p.walkChildren(n, v, depth+1)
	case fastjson.TypeNull:
	default:
		p.leaf(n, p.spell(v), depth)
	}
}

// study notes a scalar for the record's shape. A shape cannot stand for an object that is read whole.
func (p *properties) study(n *node, v *fastjson.Value, depth int) {
	if v.Type() != fastjson.TypeObject && v.Type() != fastjson.TypeArray {
		p.shapes.seen = append(p.shapes.seen, hole{node: n, depth: depth})
	} else if n.slot != unread {
		p.shapes.learning = false
	}
}

// fill takes the values of a record whose shape has been found.
func (p *properties) fill(s *shape, text []byte) {
	for i, at := range p.shapes.spans {
		p.leaf(s.holes[i].node, text[at.start:at.end], s.holes[i].depth)
	}
}

// fillRow takes the cells of a CSV row. If it were inlined, its loop would reload all of the
// caller's registers for each cell.
//
//go:noinline
func (p *properties) fillRow(columns []*node, cells [][]byte) {
	for i, cell := range cells {
		p.leaf(columns[i], cell, 1)
	}
}

func (p *properties) walkChildren(n *node, v *fastjson.Value, depth int) {
	if depth > event.MaxNesting {
		p.tooDeep = true
		return
	}
	position := 0
	v.GetObject().Visit(func(key []byte, child *fastjson.Value) {
		p.walk(p.child(n, position, key), child, depth)
		position++
	})
	for i, element := range v.GetArray() {
		var index [20]byte
		p.walk(p.child(n, i, strconv.AppendInt(index[:0], int64(i), 10)), element, depth)
	}
}

// spell returns a value as JSON, which is valid until the next record.
func (p *properties) spell(v *fastjson.Value) []byte {
	start := len(p.text)
	p.text = v.MarshalTo(p.text)
	return p.text[start:]
}

// leaf takes a scalar or a CSV cell. Text that is a JSON object is also read as one, which is how
// exports carry tags and dimensions.
func (p *properties) leaf(n *node, text []byte, depth int) {
	if len(text) == 0 || len(text) == 4 && (string(text) == "NULL" || string(text) == "null") {
		return
	}
	if n.slot != unread {
		p.values[n.slot].text = text
	}
	for _, whole := range n.partOf {
		p.hasParts[whole] = true
	}
	if text[0] == '{' {
		if object, err := p.parse(text); err == nil {
			p.walk(n, object, depth)
			return
		}
	}
	if !n.unhashed {
		if text[len(text)-1] == '0' && text[0]-'-' <= '9'-'-' { // it may be a number that ends in zero
			text = trimFraction(text)
		}
		p.hash(n.seed, xxh3.Hash(text))
		if p.plan.hasRowIdentity {
			p.content.Hi += mix(n.seed, xxh3.HashSeed(text, n.seed))
		}
	}
}

// hash adds one property to the content. A sum does not depend on the order of its terms.
func (p *properties) hash(seed, value uint64) { p.content.Lo += mix(seed, value) }

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd6e8feb86659fd93)
	return hi ^ lo
}

// trimFraction spells 1.50 as 1.5 and 2.00 as 2, as a spreadsheet or a typed column would.
func trimFraction(text []byte) []byte {
	for i, c := range text {
		if c == '.' && bytes.IndexFunc(text[i+1:], func(r rune) bool { return r < '0' || r > '9' }) < 0 {
			return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
		if c-'0' > 9 && c != '-' {
			break
		}
	}
	return text
}

// textOf returns a property as text, an object or array as its JSON, and nil if it is absent.
func (p *properties) textOf(slot int) []byte {
	v := &p.values[slot]
	if v.text == nil && v.tree != nil {
		return p.spell(v.tree)
	}
	return v.text
}
