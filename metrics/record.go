package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/workload"
)

// The values of the status label.
const (
	statusOK = iota
	statusError
	statusRateLimited
)

var (
	statuses = [...]string{statusOK: "ok", statusError: "error", statusRateLimited: "rate_limited"}
	sources  = [...]genai.Source{genai.Missing, genai.Reported, genai.Estimated, genai.Partial}
	// tokenTypes is in the order of usage.tokens.
	tokenTypes = [...]string{"input", "output", "cache_read", "cache_write", "reasoning"}
)

// usage holds the counters of one agent and model.
type usage struct {
	calls                 [len(statuses)][len(sources)]int64
	tokens                [len(tokenTypes)]int64
	unpriced, rateLimited int64
}

// client holds those histograms of the conventions that have no error label.
type client struct{ input, output, firstChunk, laterChunks histogram }

// events counts something rare, and keeps the time of the latest.
type events struct {
	count int64
	last  time.Time
}

// StepStarted implements conversation.Sink.
func (m *Metrics) StepStarted(step *conversation.Step) {
	if step.Number == 1 && !step.Retry {
		m.addOpen(1)
	}
}

// ConversationEnded implements conversation.Sink.
func (m *Metrics) ConversationEnded(*conversation.Conversation) { m.addOpen(-1) }

func (m *Metrics) addOpen(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open += n
}

// StepEnded counts a model call.
func (m *Metrics) StepEnded(step *conversation.Step) {
	call, id, tenant, now := step.Call, step.Workload, step.Conversation.Tenant, m.now()
	m.mu.Lock()
	defer m.mu.Unlock()

	if step.Cost.Priced {
		*m.spend.at(id, now, tenant, id.CostCenter, id.Agent, call.Provider, call.Model(), step.Cost.Tier) += step.Cost.Total
	}
	m.usage.at(id, now, tenant, id.Agent, call.Provider, call.Model()).add(step)

	labels := []string{
		tenant, string(call.Operation), call.Provider, call.Prompt.Model, call.Reply.Model,
		call.Host, strconv.Itoa(call.Port), call.Error,
	}
	m.durations.at(id, now, labels...).observe(&callBounds, seconds(call.Start, call.End))
	if call.Usage.Source != genai.Missing || !call.FirstChunk.IsZero() {
		m.client.at(id, now, labels[:len(clientLabels)]...).add(call)
	}
}

func (u *usage) add(step *conversation.Step) {
	call, status := step.Call, statusOf(step.Call.Error)
	if call.Status == http.StatusTooManyRequests {
		status = statusRateLimited
		u.rateLimited++
	}
	u.calls[status][max(0, slices.Index(sources[:], call.Usage.Source))]++
	t := &call.Usage.Tokens
	for i, n := range [...]int64{t.Input, t.Output, t.CacheRead, t.CacheWrite, t.Reasoning} {
		u.tokens[i] += n
	}
	if step.Cost.UnknownModel {
		u.unpriced++
	}
}

func (c *client) add(call *genai.Call) {
	if !call.FirstChunk.IsZero() {
		c.firstChunk.observe(&callBounds, seconds(call.Start, call.FirstChunk))
	}
	if call.Chunks > 1 {
		c.laterChunks.spread(&callBounds, seconds(call.FirstChunk, call.LastChunk), call.Chunks-1)
	}
	if call.Usage.Source == genai.Missing {
		return
	}
	c.input.observe(&tokenBounds, float64(call.Usage.Input))
	if call.Operation != genai.Embeddings {
		c.output.observe(&tokenBounds, float64(call.Usage.Output))
	}
}

// ToolEnded counts a tool execution, an MCP call, or one that is both.
func (m *Metrics) ToolEnded(tool *conversation.ToolExecution) {
	id, now := tool.Workload, m.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if tool.Call.Name != "" {
		m.tools.at(id, now, tool.Tenant, id.Agent, tool.Call.Name, statuses[statusOf(tool.Error)]).
			observe(&toolBounds, seconds(tool.Start, tool.End))
	}
	if call := tool.MCP; call != nil {
		name, transport := "", "tcp"
		if tool.Call.Name != "" {
			name = call.Target
		}
		if call.Stdio {
			transport = "pipe"
		}
		m.mcp.at(id, now, tool.Tenant, call.Method, name, transport, call.Error).
			observe(&toolBounds, seconds(call.Start, call.End))
	}
}

// RetrievalEnded counts a vector query.
func (m *Metrics) RetrievalEnded(r *conversation.Retrieval) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retrievals.at(r.Workload, m.now(), r.Tenant, r.Workload.Agent, r.Query.System, statuses[statusOf(r.Query.Error)]).
		observe(&toolBounds, seconds(r.Query.Start, r.Query.End))
}

// Tripped counts a breaker's trip.
func (m *Metrics) Tripped(trip *guard.Trip) {
	id := trip.Workload
	m.count(m.trips, id, trip.Tenant, id.Agent, id.Name, trip.Rule, string(trip.Action))
}

// Blind counts a connection to a provider that could not be read.
func (m *Metrics) Blind(id *workload.Identity, host, reason string) {
	m.count(m.blind, id, id.Name, host, reason)
}

func (m *Metrics) count(t *table[events], id *workload.Identity, labels ...string) {
	now := m.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	e := t.at(id, now, labels...)
	e.count, e.last = e.count+1, now
}

func statusOf(errorType string) int {
	if errorType != "" {
		return statusError
	}
	return statusOK
}

func seconds(from, to time.Time) float64 { return max(0, to.Sub(from).Seconds()) }
