package genai

import (
	"time"

	"github.com/agentopsd/agentopsd/exchange"
	"github.com/agentopsd/agentopsd/internal/fair"
)

// maxHeld bounds the memory of all exchanges in flight.
const maxHeld = 96 << 20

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
	memory     fair.Pool[uint64]

	mcp       mcpShared
	retrieval retrievalShared
}

// NewDecoder returns a Decoder.
func NewDecoder(options Options) *Decoder {
	d := &Decoder{dropped: options.Dropped, memory: fair.Pool[uint64]{Size: maxHeld}}
	if d.dropped == nil {
		d.dropped = func(string, int) {}
	}
	return d
}

// Opener returns the opener of one connection. Memory is shared out by owner.
// With content set, a Call keeps all its samples; without, see Prompt.
func (d *Decoder) Opener(owner uint64, sink Sink, content bool) exchange.Opener {
	return &opener{Decoder: d, owner: owner, sink: sink, content: content}
}

// Expire ends the background calls that nobody has asked about for a while.
func (d *Decoder) Expire(now time.Time) { d.background.expire(now) }

// Close ends every background call. Call it after the last connection has closed.
func (d *Decoder) Close() { d.background.close() }

type opener struct {
	*Decoder
	owner   uint64
	sink    Sink
	content bool
}

// decoders are asked about every exchange. Each returns nil for one that
// cannot be its own.
var decoders = []func(*opener, *exchange.Request) observer{
	openModelCall,
	openMCP,
	openRetrieval,
	openInbound,
}

// Open gives the exchange to every decoder that wants it. A path alone does not
// settle what an exchange is, so each reports only what its documents confirm.
func (o *opener) Open(request *exchange.Request) exchange.Observer {
	var m *metered
	for _, open := range decoders {
		switch found := open(o, request); {
		case found == nil:
		case m == nil:
			m = &metered{opener: o, first: [1]observer{found}}
			m.observers = m.first[:]
		default:
			m.observers = append(m.observers, found)
		}
	}
	if m == nil {
		return nil
	}
	m.measure(request.Start)
	return m
}
