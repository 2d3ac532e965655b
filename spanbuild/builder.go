// Package spanbuild turns conversations into OpenTelemetry spans, samples them
// and exports them over OTLP.
package spanbuild

import (
	"cmp"
	"context"
	"log/slog"
	"time"
	"unsafe"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/workload"
)

// Options are what a Builder is made from. Only Config is required.
type Options struct {
	Config  Config
	Version string
	Logger  *slog.Logger
	// Dropped counts spans that were lost. It is called from several goroutines.
	Dropped func(reason string, n int)
	// Exporter takes the place of the one that the OTEL_* variables describe.
	Exporter sdktrace.SpanExporter
}

// Builder is a conversation.Sink and a guard.TripSink, which never blocks.
type Builder struct {
	sender  *sender
	sampler *sampler // Nil if all are kept.
}

// New starts exporting. Without an Exporter it needs Configured to hold.
func New(ctx context.Context, o Options) (*Builder, error) {
	if o.Exporter == nil {
		var err error
		if o.Exporter, err = newOTLP(ctx); err != nil {
			return nil, err
		}
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.Dropped == nil {
		o.Dropped = func(string, int) {}
	}
	b := &Builder{sender: startSender(o.Exporter, &o)}
	if o.Config.Sampling.Enabled {
		b.sampler = newSampler(o.Config.Sampling, b.sender.send, o.Dropped)
	}
	return b, nil
}

// Shutdown sends what is queued, until ctx ends and for ten seconds at most.
// Call it once, after the conversation.Tracker is closed.
func (b *Builder) Shutdown(ctx context.Context) error {
	return b.sender.shutdown(ctx)
}

// Err says why spans cannot be exported now, if they cannot.
func (b *Builder) Err() error { return b.sender.collector.Err() }

// StepStarted implements conversation.Sink.
func (b *Builder) StepStarted(step *conversation.Step) {
	if b.sampler != nil {
		b.sampler.stepStarted(step.Conversation)
	}
}

// StepEnded emits the span of a model call.
func (b *Builder) StepEnded(step *conversation.Step) {
	call := step.Call
	if b.sampler != nil {
		b.sampler.addTokens(step.Conversation.Key, call.Usage.Input+call.Usage.Output)
	}
	r := newRecord(step.Span, call.Start, call.End, step.Workload, step.Conversation)
	r.errorType, r.detail = call.Error, newCallDetail(step)
	if step.Workload.CaptureContent {
		r.content = callContent(step)
	}
	b.emit(r)
}

// ToolEnded emits the span of a tool execution or an MCP call.
func (b *Builder) ToolEnded(tool *conversation.ToolExecution) {
	r := newRecord(tool.Span, tool.Start, tool.End, tool.Workload, tool.Conversation)
	r.errorType, r.detail = tool.Error, newToolDetail(tool)
	r.owner.tenant = tool.Tenant
	if tool.Workload.CaptureContent {
		r.content = toolContent(tool)
	}
	b.emit(r)
}

// RetrievalEnded emits the span of a vector query.
func (b *Builder) RetrievalEnded(retrieval *conversation.Retrieval) {
	query := retrieval.Query
	r := newRecord(retrieval.Span, query.Start, query.End, retrieval.Workload, retrieval.Conversation)
	r.errorType, r.detail = query.Error, newRetrievalDetail(query)
	r.owner.tenant = retrieval.Tenant
	b.emit(r)
}

// ConversationEnded emits the invoke_agent span.
func (b *Builder) ConversationEnded(c *conversation.Conversation) {
	if !c.Standalone {
		r := newRecord(c.Span, c.Start, c.End, c.Workload, c)
		r.errorType, r.detail = c.Error, newAgentDetail(c)
		b.emit(r)
	}
	if b.sampler != nil {
		b.sampler.ended(c.Key)
	}
}

// Tripped emits a breaker_trip span.
func (b *Builder) Tripped(trip *guard.Trip) {
	b.emit(&record{
		Span:  conversation.Span{TraceID: trip.TraceID, SpanID: trip.SpanID, Parent: trip.Parent},
		start: trip.Time, end: trip.Time,
		errorType: cmp.Or(trip.ErrorType, trip.Rule),
		owner:     owner{workload: trip.Workload, tenant: trip.Tenant, key: trip.ConversationKey},
		detail:    tripDetail{trip},
	})
}

func newRecord(place conversation.Span, start, end time.Time, id *workload.Identity, c *conversation.Conversation) *record {
	r := &record{Span: place, start: start, end: end, owner: owner{workload: id}}
	if c != nil {
		r.owner.tenant, r.owner.key, r.owner.clientID = c.Tenant, c.Key, c.ClientID
		if c.TraceID != place.TraceID {
			r.owner.conversationSpan = new(c.Span)
		}
	}
	return r
}

func (b *Builder) emit(r *record) {
	r.bytes = int(unsafe.Sizeof(*r)) + sizeOf(r.owner.key, r.owner.clientID) + r.detail.size() + r.content.size()
	if b.sampler != nil {
		b.sampler.offer(r)
	} else {
		b.sender.send(r)
	}
}
