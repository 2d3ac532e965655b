package jsonscan

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a JSON value.
type Kind uint8

// The kinds. An atom is a number, true, false or null.
const (
	KindObject Kind = iota
	KindArray
	KindString
	KindAtom
)

// Node says what to do with one place in a document. A value of a kind that
// its node has no use for is skipped. Callbacks get the scanner's state T, and
// byte slices that are valid only during the call. Nodes are read-only once in
// use, so any number of scanners can share them.
type Node[T any] struct {
	fields  []field[T]
	lengths uint64 // Bit n%64 is set if a field's name has n bytes.

	// Other reads the members that have no node of their own, after Key has
	// been given their name.
	Other *Node[T]
	Key   func(T, []byte)
	// Element reads each element of an array.
	Element *Node[T]
	// Text gets a string of any size, decoded, in pieces.
	Text func(T, []byte)
	// Short gets a decoded string at once, cut to MaxShort bytes. Text wins over it.
	Short func(T, []byte)
	// Atom gets the text of a number, true, false or null.
	Atom func(T, []byte)
	// Raw gets the JSON text, in pieces, of an object or array that nothing above reads.
	Raw func(T, []byte)
	// Open and Close surround each object, array and string that is read.
	Open, Close func(T, Kind)
}

type field[T any] struct {
	name string
	node *Node[T]
}

// Fields maps the names of an object's members to their nodes.
type Fields[T any] map[string]*Node[T]

// Object reads the named members. "a.b" is short for member b of member a.
func Object[T any](fields Fields[T]) *Node[T] {
	n := &Node[T]{}
	for name, child := range fields {
		if outer, inner, nested := strings.Cut(name, "."); nested && !strings.Contains(name, "/") {
			name, child = outer, Object(Fields[T]{inner: child})
		}
		n.add(name, child)
	}
	return n
}

// Array reads each element.
func Array[T any](element *Node[T]) *Node[T] { return &Node[T]{Element: element} }

// Text streams a string of any size.
func Text[T any](write func(T, []byte)) *Node[T] { return &Node[T]{Text: write} }

// Short reads a name, an id or a keyword.
func Short[T any](set func(T, []byte)) *Node[T] { return &Node[T]{Short: set} }

// Raw streams the JSON text of an object or array.
func Raw[T any](write func(T, []byte)) *Node[T] { return &Node[T]{Raw: write} }

// Bool reads true or false.
func Bool[T any](set func(T, bool)) *Node[T] {
	return &Node[T]{Atom: func(state T, atom []byte) {
		if value := string(atom) == "true"; value || string(atom) == "false" {
			set(state, value)
		}
	}}
}

// Float reads a finite number.
func Float[T any](set func(T, float64)) *Node[T] {
	return &Node[T]{Atom: func(state T, atom []byte) {
		if value, ok := parseFloat(atom); ok {
			set(state, value)
		}
	}}
}

// Int reads a whole number, also in the forms 12.0 and "12" that protobuf's
// JSON mapping produces.
func Int[T any](set func(T, int64)) *Node[T] {
	read := func(state T, text []byte) {
		if !startsNumber(text) {
			return
		}
		if value, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			set(state, value)
		} else if value, ok := parseFloat(text); ok && value == math.Trunc(value) && math.Abs(value) < 1<<63 {
			set(state, int64(value))
		}
	}
	return &Node[T]{Atom: read, Short: read}
}

func startsNumber(text []byte) bool {
	text = bytes.TrimPrefix(text, []byte("-"))
	return len(text) > 0 && text[0]-'0' <= 9
}

func parseFloat(text []byte) (float64, bool) {
	if !startsNumber(text) {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(text), 64)
	return value, err == nil
}

// Around returns a copy of n that calls before and after, either of which may
// be nil, around each object, array and string that it reads.
func (n *Node[T]) Around(before, after func(T)) *Node[T] {
	c := *n
	if before != nil {
		c.Open = func(state T, _ Kind) { before(state) }
	}
	if after != nil {
		c.Close = func(state T, _ Kind) { after(state) }
	}
	return &c
}

// Merge reads whatever one of the nodes reads, as for a member that is either
// a string or an array. Where two have a Short or an Atom callback, both are
// called; of the other callbacks, the first wins.
// At most one of the nodes that meet at any place may contain itself.
func Merge[T any](nodes ...*Node[T]) *Node[T] {
	var merged *Node[T]
	for _, n := range nodes {
		merged = merge(merged, n)
	}
	return merged
}

func merge[T any](a, b *Node[T]) *Node[T] {
	if a == nil {
		return b
	}
	if b == nil || a == b {
		return a
	}
	m := *a
	m.fields = slices.Clone(a.fields)
	for _, f := range b.fields {
		m.add(f.name, f.node)
	}
	m.Other, m.Element = merge(a.Other, b.Other), merge(a.Element, b.Element)
	m.Key, m.Raw, m.Text = either(a.Key, b.Key), either(a.Raw, b.Raw), either(a.Text, b.Text)
	m.Short, m.Atom = chain(a.Short, b.Short), chain(a.Atom, b.Atom)
	m.Open, m.Close = either(a.Open, b.Open), either(a.Close, b.Close)
	return &m
}

func either[T, A any](first, second func(T, A)) func(T, A) {
	if first != nil {
		return first
	}
	return second
}

func chain[T any](first, second func(T, []byte)) func(T, []byte) {
	if first == nil || second == nil {
		return either(first, second)
	}
	return func(state T, p []byte) {
		first(state, p)
		second(state, p)
	}
}

func (n *Node[T]) add(name string, child *Node[T]) {
	for i := range n.fields {
		if n.fields[i].name == name {
			n.fields[i].node = merge(n.fields[i].node, child)
			return
		}
	}
	n.fields = append(n.fields, field[T]{name, child})
	n.lengths |= 1 << (len(name) % 64)
}

// member returns the node for the member with this name, or nil to skip it.
func (n *Node[T]) member(state T, name []byte) *Node[T] {
	if n.lengths&(1<<(len(name)%64)) != 0 {
		for i := range n.fields {
			if f := &n.fields[i]; f.name == string(name) {
				return f.node
			}
		}
	}
	if n.Key != nil {
		n.Key(state, name)
	}
	return n.Other
}
