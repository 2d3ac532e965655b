package ledger

import (
	"cmp"
	"time"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/ledger/store"
	"github.com/agentopsd/agentopsd/price"
	"github.com/agentopsd/agentopsd/quota"
)

// No real call comes near these. They keep a made-up reply within every column type.
const (
	maxTokens = 1 << 40
	maxCost   = 1_000_000 * price.Dollar
)

var (
	_ conversation.Sink = (*Ledger)(nil)
	_ guard.TripSink    = (*Ledger)(nil)
)

// StepEnded records a call.
func (l *Ledger) StepEnded(step *conversation.Step) {
	call, who := step.Call, step.Workload
	tokens := func(count int64) int64 { return min(max(count, 0), maxTokens) }
	row := store.Call{
		Event:   event(call.Start, call.End, step.Conversation.Key, step.Number),
		TraceID: step.TraceID.String(), SpanID: step.SpanID.String(),

		Tenant: step.Conversation.Tenant, CostCenter: who.CostCenter, Agent: who.Agent,
		Workload: who.Name, Namespace: who.Namespace, Criticality: cmp.Or(who.Criticality, quota.DefaultClass),
		Provider: call.Provider, Model: call.Model(), Operation: string(call.Operation),

		InputTokens: tokens(call.Usage.Input), OutputTokens: tokens(call.Usage.Output),
		ReasoningTokens: tokens(call.Usage.Reasoning), CacheReadTokens: tokens(call.Usage.CacheRead),
		CacheWriteTokens: tokens(call.Usage.CacheWrite), CacheWrite1hTokens: tokens(call.Usage.CacheWrite1h),
		UsageSource: string(call.Usage.Source),

		Priced: step.Cost.Priced, Cost: min(max(step.Cost.Total, 0), maxCost),
		CacheSavings: min(max(step.Cost.CacheSavings, -maxCost), maxCost),
		HTTPStatus:   int64(call.Status), Outcome: cmp.Or(call.Error, store.OutcomeOK),
	}
	l.queue.add(who.Key(), len(row.Tenant)+len(row.Model)+len(row.Provider), func(b *store.Batch) { b.Calls = append(b.Calls, row) })
}

// ToolEnded records the name and times of a tool execution, for its conversation's timeline.
func (l *Ledger) ToolEnded(tool *conversation.ToolExecution) {
	if tool.Conversation == nil {
		return
	}
	row := store.Tool{
		Event: event(tool.Start, tool.End, tool.Conversation.Key, tool.Conversation.Steps),
		Name:  tool.Call.Name, Outcome: cmp.Or(tool.Error, store.OutcomeOK),
	}
	l.queue.add(tool.Workload.Key(), len(row.Name), func(b *store.Batch) { b.Tools = append(b.Tools, row) })
}

// Tripped records a trip.
func (l *Ledger) Tripped(trip *guard.Trip) {
	row := store.Trip{
		TimeMicros: trip.Time.UnixMicro(),
		TraceID:    trip.TraceID.String(), SpanID: trip.SpanID.String(), Conversation: trip.ConversationKey,
		Tenant: trip.Tenant, Agent: trip.Workload.Agent, Workload: trip.Workload.Name,
		Rule: trip.Rule, Action: string(trip.Action), WouldCut: trip.WouldCut,
		ErrorType: trip.ErrorType, Summary: trip.Summary, Tools: trip.Tools,
		Repeats: int64(trip.Repeats), FirstStep: int64(trip.FirstStep), Step: int64(trip.Step), Spend: trip.Spend,
	}
	textBytes := len(row.Tenant) + len(row.Summary)
	for _, name := range row.Tools {
		textBytes += len(name)
	}
	l.queue.add(trip.Workload.Key(), textBytes, func(b *store.Batch) { b.Trips = append(b.Trips, row) })
}

// StepStarted records nothing.
func (*Ledger) StepStarted(*conversation.Step) {}

// RetrievalEnded records nothing.
func (*Ledger) RetrievalEnded(*conversation.Retrieval) {}

// ConversationEnded records nothing.
func (*Ledger) ConversationEnded(*conversation.Conversation) {}

func event(start, end time.Time, conversationKey string, step int) store.Event {
	return store.Event{
		StartMicros: start.UnixMicro(), LatencyMicros: max(end.Sub(start), 0).Microseconds(),
		Conversation: conversationKey, Step: int64(step),
	}
}
