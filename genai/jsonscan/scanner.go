// Package jsonscan picks values out of JSON that arrives in pieces.
//
// Bytes are pushed in, split anywhere. A tree of Nodes names the wanted values;
// everything else is skipped by counting brackets. Strings are streamed, so
// memory does not depend on the size of the input. That is what sets it apart
// from jsontext, which pulls from a reader and buffers each token whole.
//
// It is a reader, not a validator: skipped values and the spelling of atoms are
// not checked, and several top-level values may follow each other.
package jsonscan

import (
	"errors"
	"slices"
)

const (
	// MaxDepth bounds the nesting of objects and arrays.
	MaxDepth = 512
	// MaxShort bounds member names, atoms and the strings given to Node.Short.
	MaxShort = 512
)

// The reasons for which a scan stops.
var (
	ErrSyntax    = errors.New("not JSON")
	ErrDepth     = errors.New("JSON is nested too deeply")
	ErrTruncated = errors.New("JSON ends early")
)

type step uint8

const (
	wantValue step = iota
	wantElement
	wantKey
	wantColon
	wantComma
	inKey
	inText
	inShort
	inAtom
	inSkipped
)

type frame[T any] struct {
	node *Node[T]
	kind Kind
}

// Scanner reads one document at a time. Call Reset before each.
type Scanner[T any] struct {
	state T
	root  *Node[T]
	node  *Node[T] // Of the value that is being read or comes next; nil skips it.
	stack []frame[T]
	step  step
	err   error

	short   []byte // The part of a name, atom or short string seen so far.
	decoder stringDecoder
	skipper skipper
	raw     func(T, []byte) // Gets what the skipper passes over.
}

// Reset starts a document, which root reads into state.
func (s *Scanner[T]) Reset(root *Node[T], state T) {
	*s = Scanner[T]{state: state, root: root, node: root, stack: s.stack[:0], short: s.short[:0]}
}

// Write scans the next bytes. After an error, which Finish reports, it does nothing.
func (s *Scanner[T]) Write(p []byte) {
	for i := 0; i < len(p) && s.err == nil; {
		switch s.step {
		case inKey, inText, inShort:
			i += s.readString(p[i:])
		case inAtom:
			i += s.readAtom(p[i:])
		case inSkipped:
			i += s.skip(p[i:])
		default:
			i += s.readStructure(p[i:])
		}
	}
}

// InObject reports whether the scan stands inside an object that it reads. After
// an error, that tells a broken document from one that never was JSON.
func (s *Scanner[T]) InObject() bool {
	return slices.ContainsFunc(s.stack, func(f frame[T]) bool { return f.kind == KindObject })
}

// Finish ends the document and reports whether it was whole.
func (s *Scanner[T]) Finish() error {
	if s.err == nil && s.step == inAtom && len(s.stack) == 0 {
		s.endAtom(s.short)
	}
	if s.err == nil && (s.step != wantValue || len(s.stack) > 0) {
		s.err = ErrTruncated
	}
	return s.err
}

// readStructure reads punctuation, and the tokens that need no state of their
// own, until it meets one that does. It returns the bytes used.
func (s *Scanner[T]) readStructure(p []byte) int {
	i := 0
	for i < len(p) && s.step < inKey && s.err == nil {
		c := p[i]
		switch {
		case c <= ' ':
			i++
		case s.step == wantKey && c == '"':
			i += 1 + s.beginKey(p[i+1:])
		case s.step == wantColon && c == ':':
			s.step = wantValue
			i++
		case s.step == wantComma && c == ',':
			s.nextEntry()
			i++
		case (c == '}' || c == ']') && s.step != wantValue && s.step != wantColon:
			s.pop(c)
			i++
		case s.step <= wantElement:
			i += s.beginValue(p[i:])
		default:
			s.err = ErrSyntax
		}
	}
	return i
}

func (s *Scanner[T]) beginKey(p []byte) int {
	end := indexSpecial(p)
	if end == len(p) || p[end] != '"' {
		s.step = inKey
		return 0
	}
	s.endKey(p[:min(end, MaxShort)])
	if end+1 < len(p) && p[end+1] == ':' {
		s.step = wantValue
		return end + 2
	}
	return end + 1
}

func (s *Scanner[T]) endKey(name []byte) {
	s.node = s.stack[len(s.stack)-1].node.member(s.state, name)
	s.step = wantColon
}

func (s *Scanner[T]) nextEntry() {
	if top := &s.stack[len(s.stack)-1]; top.kind == KindObject {
		s.step = wantKey
	} else {
		s.node, s.step = top.node.Element, wantValue
	}
}

func (s *Scanner[T]) beginValue(p []byte) int {
	n := s.node
	switch c := p[0]; {
	case c == '"':
		return 1 + s.beginString(p[1:])
	case c == '{' && n != nil && (n.fields != nil || n.Other != nil):
		s.push(KindObject)
		s.step = wantKey
	case c == '[' && n != nil && n.Element != nil:
		s.push(KindArray)
		s.node, s.step = n.Element, wantElement
	case c == '{' || c == '[':
		s.skipper, s.raw, s.step = skipper{}, nil, inSkipped
		if n != nil && n.Raw != nil {
			s.raw = n.Raw
			s.open(kindOf(c))
		}
		return 0
	case atomBytes[c]:
		s.step = inAtom
		return s.readAtom(p)
	default:
		s.err = ErrSyntax
	}
	return 1
}

func kindOf(bracket byte) Kind {
	if bracket == '{' || bracket == '}' {
		return KindObject
	}
	return KindArray
}

func (s *Scanner[T]) open(kind Kind) {
	if s.node.Open != nil {
		s.node.Open(s.state, kind)
	}
}

func (s *Scanner[T]) close(kind Kind) {
	if s.node.Close != nil {
		s.node.Close(s.state, kind)
	}
	s.endValue()
}

func (s *Scanner[T]) endValue() {
	if len(s.stack) > 0 {
		s.step = wantComma
	} else {
		s.node, s.step = s.root, wantValue
	}
}

func (s *Scanner[T]) push(kind Kind) {
	if len(s.stack) == MaxDepth {
		s.err = ErrDepth
		return
	}
	s.stack = append(s.stack, frame[T]{s.node, kind})
	s.open(kind)
}

func (s *Scanner[T]) pop(bracket byte) {
	top := s.stack[len(s.stack)-1]
	if top.kind != kindOf(bracket) {
		s.err = ErrSyntax
		return
	}
	s.stack, s.node = s.stack[:len(s.stack)-1], top.node
	s.close(top.kind)
}

// beginString starts after the opening quote.
func (s *Scanner[T]) beginString(p []byte) int {
	n := s.node
	switch {
	case n != nil && n.Text != nil:
		s.open(KindString)
		end := indexSpecial(p)
		if end == len(p) || p[end] != '"' {
			s.step = inText
			if end < plainRun {
				return 0
			}
			n.Text(s.state, p[:end])
			return end
		}
		if end > 0 {
			n.Text(s.state, p[:end])
		}
		s.close(KindString)
		return end + 1
	case n != nil && n.Short != nil:
		s.open(KindString)
		end := indexSpecial(p)
		if end == len(p) || p[end] != '"' {
			s.step = inShort
			return 0
		}
		n.Short(s.state, p[:min(end, MaxShort)])
		s.close(KindString)
		return end + 1
	}
	end, closed, escaped := skipString(p, false)
	if closed {
		s.endValue()
	} else {
		s.skipper, s.raw, s.step = skipper{inString: true, escaped: escaped}, nil, inSkipped
	}
	return end
}

func (s *Scanner[T]) readString(p []byte) int {
	piece, used, closed := s.decoder.next(p)
	if s.step != inText {
		s.keep(piece)
	} else if len(piece) > 0 {
		s.node.Text(s.state, piece)
	}
	s.decoder.release()
	if !closed {
		return used
	}
	switch s.step {
	case inKey:
		s.endKey(s.short)
	case inShort:
		s.node.Short(s.state, s.short)
		s.close(KindString)
	default:
		s.close(KindString)
	}
	s.short = s.short[:0]
	return used
}

func (s *Scanner[T]) keep(p []byte) {
	s.short = append(s.short, p[:min(len(p), MaxShort-len(s.short))]...)
}

var atomBytes = func() (set [256]bool) {
	for c := range set {
		set[c] = c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '-' || c == '+' || c == '.'
	}
	return set
}()

func (s *Scanner[T]) readAtom(p []byte) int {
	end := 0
	for end < len(p) && atomBytes[p[end]] {
		end++
	}
	switch {
	case end == len(p):
		s.keep(p)
	case len(s.short) == 0:
		s.endAtom(p[:min(end, MaxShort)])
	default:
		s.keep(p[:end])
		s.endAtom(s.short)
	}
	return end
}

func (s *Scanner[T]) endAtom(atom []byte) {
	if s.node != nil && s.node.Atom != nil {
		s.node.Atom(s.state, atom)
	}
	s.short = s.short[:0]
	s.endValue()
}

func (s *Scanner[T]) skip(p []byte) int {
	used, done, err := s.skipper.next(p, MaxDepth-len(s.stack))
	s.err = err
	if s.raw != nil {
		s.raw(s.state, p[:used])
	}
	switch {
	case done && s.raw != nil:
		s.close(kindOf(p[used-1]))
	case done:
		s.endValue()
	}
	return used
}
