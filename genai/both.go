package genai

import (
	"net/http"
	"slices"
	"time"

	"github.com/agentopsd/agentopsd/exchange"
)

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
