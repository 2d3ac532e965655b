package genai

import (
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

// decoders are asked about every exchange. Each returns nil for one that
// cannot be its own.
var decoders = []func(*opener, *exchange.Request) exchange.Observer{
	openModelCall,
	openMCP,
	openRetrieval,
	openInbound,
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
