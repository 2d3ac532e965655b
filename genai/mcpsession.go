package genai

import (
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxMCPPending = 1024 // Unanswered requests of one session.
	maxMCPPaused  = 1024
)

// mcpMethods are the requests that are traced. Pings and subscriptions are
// left out: they are not steps of an agent's work.
var mcpMethods = []string{
	"tools/call", "tools/list", "initialize", "server/discover",
	"resources/read", "resources/list", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
	"prompts/get", "prompts/list", "completion/complete", "logging/setLevel",
	"tasks/get", "tasks/result", "tasks/list", "tasks/cancel", "tasks/update",
}

// mcpShared is the state that outlives an exchange.
type mcpShared struct {
	// paused holds the start of each call that waits for the client's input.
	paused *simplelru.LRU[mcpCallKey, time.Time]
	// endpoints are the sessions of the 2024-11-05 transport, where requests
	// are posted to an endpoint that the session's event stream announced.
	endpoints map[mcpEndpoint]*mcpSession
}

type mcpCallKey struct {
	host, method, target string
	port                 int
	arguments            Digest
}

func (c *MCPCall) key() mcpCallKey {
	return mcpCallKey{c.Host, c.Method, c.Target, c.Port, c.Arguments.Digest}
}

// mcpSession pairs requests with responses.
type mcpSession struct {
	*opener
	id, version string
	pending     map[string]*mcpPending
}

type mcpPending struct {
	MCPCall
	// doubtful is set when its response may have gone by unseen.
	doubtful bool
}

// request records a request, given what its transport knows of it.
func (s *mcpSession) request(r *mcpReader, call MCPCall) {
	s.take(r.id) // An id that is used again replaces its request.
	if r.version != "" {
		call.ProtocolVersion = r.version
	}
	call.Method, call.RequestID, call.Target = r.method, r.id, r.target
	call.Context = r.context(call.Context)
	call.Arguments = s.kept(&r.arguments.text)
	call.Arguments.Digest = r.arguments.digest()
	if r.resumes && s.mcp.paused != nil {
		if start, ok := s.mcp.paused.Peek(call.key()); ok {
			s.mcp.paused.Remove(call.key())
			call.Start = start
		}
	}
	if len(s.pending) >= maxMCPPending || !s.memory.Take(s.owner, call.footprint()) {
		s.dropped("mcp_pending", 1)
		return
	}
	if s.pending == nil {
		s.pending = map[string]*mcpPending{}
	}
	s.pending[r.id] = &mcpPending{MCPCall: call}
}

func (s *mcpSession) kept(text *textBuilder) Content {
	if s.content {
		return text.content()
	}
	return text.summary()
}

func (s *mcpSession) response(r *mcpReader, at time.Time) {
	call := s.take(r.id)
	if call == nil {
		return
	}
	switch {
	case r.needsInput: // The round trips of one call make one span.
		if s.mcp.paused == nil {
			s.mcp.paused, _ = simplelru.NewLRU[mcpCallKey, time.Time](maxMCPPaused, nil) // The size is positive.
		}
		s.mcp.paused.Add(call.key(), call.Start)
		return
	case r.failed:
		call.Error, call.ErrorCode = strconv.Itoa(r.errorCode), r.errorCode
	case r.toolFailed:
		call.Error = "tool_error"
	case call.Method == "initialize" && r.version != "":
		call.ProtocolVersion, s.version = r.version, r.version
	}
	call.Result = s.kept(&r.result)
	s.report(call, at)
}

func (s *mcpSession) take(id string) *mcpPending {
	call := s.pending[id]
	if call != nil {
		delete(s.pending, id)
		s.memory.Give(s.owner, call.footprint())
	}
	return call
}

func (s *mcpSession) doubt() {
	for _, call := range s.pending {
		call.doubtful = true
	}
}

// fail ends a request that got no response.
func (s *mcpSession) fail(id, errorType string, at time.Time) {
	switch call := s.take(id); {
	case call == nil:
	case call.doubtful:
		s.dropped("mcp_response_unseen", 1)
	default:
		call.Error = errorType
		s.report(call, at)
	}
}

func (s *mcpSession) report(call *mcpPending, at time.Time) {
	call.End = at
	if call.SessionID == "" {
		call.SessionID = s.id
	}
	if call.ProtocolVersion == "" {
		call.ProtocolVersion = s.version
	}
	s.sink.MCPCallEnded(&call.MCPCall)
}

func isMCPMethod(method string) bool { return slices.Contains(mcpMethods, method) }
