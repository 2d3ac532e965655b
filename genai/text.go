package genai

import (
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

const halfSample = SampleLimit / 2

// textBuilder makes the Content of a text that arrives in pieces. A text that
// fits in a sample is hashed once, at the end; a longer one as it comes.
type textBuilder struct {
	// kept is the text, or its head followed by a ring that holds its tail.
	kept   []byte
	size   int
	ring   int // Where the oldest byte of the tail is, from the ring's start.
	hasher *xxh3.Hasher
}

func (t *textBuilder) reset() { t.kept, t.size, t.ring = t.kept[:0], 0, 0 }

func (t *textBuilder) footprint() int {
	if t.hasher != nil {
		return cap(t.kept) + 1280
	}
	return cap(t.kept)
}

// whole reports whether kept holds all of the text.
func (t *textBuilder) whole() bool { return t.size <= SampleLimit }

func (t *textBuilder) write(p []byte) {
	if t.size+len(p) <= SampleLimit {
		t.kept = append(t.kept, p...)
		t.size += len(p)
		return
	}
	if t.whole() {
		if t.hasher == nil {
			t.hasher = xxh3.New()
		}
		t.hasher.Reset()
		_, _ = t.hasher.Write(t.kept)
	}
	_, _ = t.hasher.Write(p)
	t.size += len(p)

	room := SampleLimit - len(t.kept)
	t.kept = append(t.kept, p[:room]...)
	p = p[max(room, len(p)-halfSample):]
	tail := t.kept[halfSample:]
	copy(tail, p[copy(tail[t.ring:], p):])
	t.ring = (t.ring + len(p)) % halfSample
}

// truncate takes back what was written past size, if that is still possible.
func (t *textBuilder) truncate(size int) {
	if size == 0 {
		t.reset()
	} else if t.whole() && size < t.size {
		t.kept, t.size = t.kept[:size], size
	}
}

// add appends another text. If that is too long to have been kept and t is not
// empty, its digest stands in for its middle. It leaves other empty.
func (t *textBuilder) add(other *textBuilder) {
	switch {
	case t.size == 0:
		*t, *other = *other, *t
	case other.whole():
		t.write(other.kept)
	default:
		size := t.size + other.size
		t.write(other.digest().appendTo(nil))
		t.write(other.appendSample(nil))
		t.size = size
	}
	other.reset()
}

func (t *textBuilder) digest() Digest {
	switch {
	case t.size == 0:
		return 0
	case t.whole():
		return hashBytes(t.kept)
	}
	return Digest(t.hasher.Sum64())
}

func (t *textBuilder) appendSample(to []byte) []byte {
	if t.whole() {
		return append(to, t.kept...)
	}
	tail := t.kept[halfSample:]
	to = append(to, t.kept[:halfSample]...)
	return append(append(to, tail[t.ring:]...), tail[:t.ring]...)
}

// summary is the Content without its sample.
func (t *textBuilder) summary() Content { return Content{Digest: t.digest(), Size: t.size} }

// content is the Content with a sample of its own.
func (t *textBuilder) content() Content {
	c := t.summary()
	if t.size > 0 {
		c.Sample = t.appendSample(make([]byte, 0, len(t.kept)))
	}
	return c
}

// maxName bounds the names and ids that are taken from the wire.
const maxName = 256

// wireString makes a string from the wire safe to keep: bounded, valid UTF-8.
func wireString(p []byte) string {
	if len(p) == 0 {
		return ""
	}
	return safeString(string(p[:min(len(p), maxName)]))
}

// safeString is wireString for what is a string already.
func safeString(s string) string {
	if len(s) > maxName {
		s = strings.Clone(s[:maxName])
	}
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "")
}

// setName stores a non-empty name. Streams repeat theirs in every event, so it
// allocates only on a change.
func setName(name *string, p []byte) {
	if len(p) > 0 && *name != string(p) {
		*name = wireString(p)
	}
}

func hashBytes(p []byte) Digest { return Digest(xxh3.Hash(p)) }
