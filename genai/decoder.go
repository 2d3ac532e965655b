package genai

import (
	"net/http"
	"slices"
	"time"

	"github.com/agentopsd/agentopsd/exchange"
)

// Options configure a Decoder.
type Options struct {
	// Dropped counts what could not be decoded in full, by reason. It may be nil.
	Dropped func(reason string, n int)
}

// Decoder holds what connections share. Like its openers and their observers,
// it belongs to one goroutine.
type Decoder struct {
	dropped    func(reason string, n int)
	background backgroundCalls
	held       int // Bytes that the calls in flight hold.

	mcp       mcpShared
	retrieval retrievalShared
}

// NewDecoder returns a Decoder.
func NewDecoder(options Options) *Decoder {
	d := &Decoder{dropped: options.Dropped}
	if d.dropped == nil {
		d.dropped = func(string, int) {}
	}
	return d
}

// Opener returns the opener of one connection. With content set, a Call keeps
// all its samples; without, see Prompt.
func (d *Decoder) Opener(sink Sink, content bool) exchange.Opener {
	return &opener{Decoder: d, sink: sink, content: content}
}

// Expire ends the background calls that nobody has asked about for a while.
func (d *Decoder) Expire(now time.Time) { d.background.expire(now) }

// Close ends every background call. Call it after the last connection has closed.
func (d *Decoder) Close() { d.background.close() }

type opener struct {
	*Decoder
	sink    Sink
	content bool
}

// Open gives the exchange to every decoder that wants it. A path alone does not
// settle what an exchange is, so each reports only what its documents confirm.
func (o *opener) Open(request *exchange.Request) exchange.Observer {
	var found exchange.Observer
	for _, open := range decoders {
		switch observer := open(o, request); {
		case observer == nil:
		case found == nil:
			found = observer
		default:
			found = &both{found, observer}
		}
	}
	return found
}

// both shows one exchange to two observers.
type both [2]exchange.Observer

func (b *both) Response(at time.Time, status int, header http.Header) {
	b[0].Response(at, status, header)
	b[1].Response(at, status, header)
}

func (b *both) Begin(side exchange.Side, at time.Time, event string) {
	b[0].Begin(side, at, event)
	b[1].Begin(side, at, event)
}

func (b *both) Write(side exchange.Side, at time.Time, p []byte) {
	b[0].Write(side, at, p)
	b[1].Write(side, at, p)
}

func (b *both) Finish(side exchange.Side, at time.Time) {
	b[0].Finish(side, at)
	b[1].Finish(side, at)
}

func (b *both) Lost(side exchange.Side, at time.Time, err error) {
	b[0].Lost(side, at, err)
	b[1].Lost(side, at, err)
}

func (b *both) End(at time.Time, err error) {
	b[0].End(at, err)
	b[1].End(at, err)
}

// Recognized holds if either observer is sure of the exchange, or never had doubts.
func (b *both) Recognized() bool {
	return slices.ContainsFunc(b[:], func(o exchange.Observer) bool {
		tentative, ok := o.(exchange.Tentative)
		return !ok || tentative.Recognized()
	})
}
