package spanbuild

import (
	"unsafe"

	"go.opentelemetry.io/otel/trace"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/price"
)

// agentDetail describes a whole conversation.
type agentDetail struct {
	provider, model, agentID string
	steps, priced, unpriced  int
	gaps                     bool
	tokens                   genai.Tokens
	cost                     price.Money
}

func newAgentDetail(c *conversation.Conversation) *agentDetail {
	return &agentDetail{
		provider: c.Provider, model: c.Model, agentID: c.AgentID,
		steps: c.Steps, priced: c.PricedCalls, unpriced: c.UnpricedCalls,
		gaps: c.Gaps, tokens: c.Tokens, cost: c.Cost,
	}
}

func (d *agentDetail) size() int { return int(unsafe.Sizeof(*d)) + sizeOf(d.model, d.agentID) }

func (d *agentDetail) describe(s *span) {
	s.title(trace.SpanKindInternal, opInvokeAgent, s.owner.workload.Agent)
	s.text(keyOperation, opInvokeAgent)
	s.provider(d.provider)
	s.text(keyRequestModel, d.model)
	s.text(keyAgentID, d.agentID)
	s.count(keySteps, int64(d.steps))
	s.flag(keyCaptureGap, d.gaps)
	s.tokens(&d.tokens, true)
	s.count(keyUnpricedCalls, int64(d.unpriced))
	if d.priced > 0 {
		s.add(keyCost.Float64(d.cost.Dollars()))
	}
}

// tripDetail describes a breaker's trip.
type tripDetail struct{ *guard.Trip }

func (d tripDetail) size() int {
	return int(unsafe.Sizeof(*d.Trip)) + sizeOf(d.Summary) + sizeOf(d.Tools...)
}

func (d tripDetail) describe(s *span) {
	s.title(trace.SpanKindInternal, opBreakerTrip, "")
	s.message = d.Summary
	s.text(keyBreakerRule, d.Rule)
	s.text(keyBreakerAction, string(d.Action))
	s.flag(keyBreakerWouldCut, d.WouldCut)
	s.text(keyBreakerSummary, d.Summary)
	s.list(keyBreakerTools, d.Tools)
	s.count(keyBreakerRepeats, int64(d.Repeats))
	s.count(keyBreakerFirstStep, int64(d.FirstStep))
	s.count(keyStep, int64(d.Step))
	s.add(keyBreakerSpend.Float64(d.Spend.Dollars()))
}
