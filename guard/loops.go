package guard

import (
	"fmt"
	"time"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
)

// loopWatch counts identical steps in a row.
type loopWatch struct {
	last    genai.Digest
	repeats int
}

func (g *Guard) checkLoops(s *subject, step *conversation.Step, now time.Time) bool {
	if len(step.Tools) == 0 || s.policy.loopAction == ignore {
		return false
	}
	var state genai.Digest
	var tools []string
	for _, t := range step.Tools {
		state = (state*31+genai.DigestOf(t.Call.Name))*31 + t.Call.Arguments.Digest*3 + t.Result.Digest
		tools = append(tools, t.Call.Name)
	}
	if state != s.loops.last {
		s.loops = loopWatch{last: state}
	}
	s.loops.repeats++
	n := s.loops.repeats
	if n < 3 {
		return false
	}
	b := &breach{
		rule: "cycle", errorType: loopErrorType, target: targetOf(ScopeConversation, step),
		tools: tools, repeats: n, firstStep: step.Number - n,
		explain: func() string { return fmt.Sprintf("The conversation got the same result %d times", n) },
	}
	if s.policy.enforced {
		g.watch(s, step, now)
	}
	switch {
	case n < 12 || s.policy.loopAction == Alert:
		g.report(s, step, b, alerted, now)
	case step.Conversation.Gaps:
		g.report(s, step, b, hasGaps, now)
	default:
		return g.stop(s, step, b, now)
	}
	return false
}
