// Package conversation groups calls into conversations, steps and tool executions.
package conversation

import (
	"time"

	"github.com/agentopsd/agentopsd/genai"
	"github.com/agentopsd/agentopsd/price"
	"github.com/agentopsd/agentopsd/workload"
)

// Sink receives conversations as they unfold, on the capture goroutine: it
// must not block, and must copy what it hands to another goroutine.
//
// For one request, ToolEnded is called for each result that it carries, and
// then StepStarted.
type Sink interface {
	ToolEnded(*ToolExecution)
	// StepStarted is called before the request leaves a held connection.
	StepStarted(*Step)
	// StepEnded is called once for each billable call, retries included.
	StepEnded(*Step)
	RetrievalEnded(*Retrieval)
	ConversationEnded(*Conversation)
}

// Conversation is one agent working on one task or dialogue.
type Conversation struct {
	Span            // Of its invoke_agent span.
	Key      string // agentops.conversation.key; unique on the node.
	ClientID string // gen_ai.conversation.id, if the client sent one.
	AgentID  string // The sub-agent within ClientID, if the client named one.
	// Delegator is the conversation that started this one, or nil.
	Delegator *Conversation

	Workload *workload.Identity
	// Tenant is the workload's, or the one that a trusted workload named.
	Tenant string
	// BudgetCeiling is a trusted workload's own limit; 0 if it set none.
	BudgetCeiling price.Money

	Start, End time.Time
	Steps      int // Retries count once.
	Tokens     genai.Tokens
	Cost       price.Money
	// Gaps is set once capture has lost bytes of any of its calls.
	Gaps bool

	// PricedCalls are in Cost; UnpricedCalls used a model with no known price.
	PricedCalls, UnpricedCalls int

	// Provider, Model and Error are those of its latest call.
	Provider, Model, Error string
	// Standalone marks an embedding or rerank call and its retries. No agent is
	// at work in it, so it has no invoke_agent span: Span is that of the call.
	Standalone bool

	keepUntil time.Time
}

// KeepUntil stops the conversation from expiring or being evicted before the
// given time, as an open breaker needs. A later call replaces the time.
func (c *Conversation) KeepUntil(t time.Time) { c.keepUntil = t }

// Step is one attempt at one model call.
type Step struct {
	Span
	Conversation *Conversation
	// Workload made this call. A conversation can span processes.
	Workload *workload.Identity
	// Connection identifies the connection that carries the request.
	Connection uint64

	Number int // From 1. A retry repeats the number.
	Retry  bool
	// Tools are the executions whose results this request brought, in call
	// order. Empty on a retry. Valid during StepStarted only.
	Tools []*ToolExecution
	// PreviousText is the text of the reply before this request, which for
	// some agents is the action. Valid during StepStarted only.
	PreviousText genai.Content

	// Cut is set by the sink that cuts the request. If the call then fails, its
	// error is CutError.
	Cut bool

	Call *genai.Call
	Cost price.Cost // Set when the step ends.
}

// CutError is the error.type of a call that a breaker cut.
const CutError = "breaker_cut"

// ToolExecution runs from the reply that asks for a tool to the request that
// carries its result. An MCP call that no model asked for is one as well.
type ToolExecution struct {
	Span
	Conversation *Conversation // Nil for an MCP call outside any conversation.
	Workload     *workload.Identity
	Tenant       string
	Start, End   time.Time

	// Asked is set when a model asked for it.
	Asked bool
	// Call has no name for an MCP method other than tools/call.
	Call   genai.ToolCall
	Result genai.Content
	Error  string // A low-cardinality error.type.
	MCP    *genai.MCPCall
}

// Retrieval is a vector query, placed in a trace.
type Retrieval struct {
	Span
	Conversation *Conversation // Nil where that is ambiguous.
	Workload     *workload.Identity
	Tenant       string
	Query        *genai.Retrieval
}
