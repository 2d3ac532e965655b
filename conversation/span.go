package conversation

import (
	"context"
	"encoding/binary"
	"math/rand/v2"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentopsd/agentopsd/genai"
)

// Span places something in a trace. Parent is zero at the root.
type Span struct {
	TraceID trace.TraceID
	SpanID  trace.SpanID
	Parent  trace.SpanID
	// State is the tracestate that came with the trace, if any.
	State trace.TraceState
}

func remoteParent(c *genai.Context) Span {
	if c.TraceParent == "" {
		return Span{}
	}
	headers := propagation.MapCarrier{"traceparent": c.TraceParent}
	if len(c.TraceState) <= maxStateBytes {
		headers["tracestate"] = c.TraceState
	}
	remote := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), headers))
	return Span{TraceID: remote.TraceID(), SpanID: remote.SpanID(), State: remote.TraceState()}
}

func (s Span) valid() bool { return s.TraceID.IsValid() }

func (s Span) same(other Span) bool { return s.TraceID == other.TraceID && s.SpanID == other.SpanID }

// Child returns a new span under s or, if s is zero, the root of a new trace.
func (s Span) Child() Span {
	child := Span{TraceID: s.TraceID, Parent: s.SpanID, State: s.State}
	if !s.valid() {
		binary.BigEndian.PutUint64(child.TraceID[:8], rand.Uint64()|1)
		binary.BigEndian.PutUint64(child.TraceID[8:], rand.Uint64())
	}
	binary.BigEndian.PutUint64(child.SpanID[:], rand.Uint64()|1)
	return child
}
