package spanbuild

import (
	"strconv"
	"unsafe"

	"go.opentelemetry.io/otel/trace"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
)

// toolDetail describes a tool execution, an MCP call, or one that is both.
type toolDetail struct {
	name, callID string
	asked        bool           // By a model.
	mcp          *genai.MCPCall // Without its content.
}

func newToolDetail(tool *conversation.ToolExecution) *toolDetail {
	d := &toolDetail{name: tool.Call.Name, callID: tool.Call.ID, asked: tool.Asked}
	if tool.MCP != nil {
		d.mcp = new(*tool.MCP)
		d.mcp.Context, d.mcp.Arguments, d.mcp.Result = genai.Context{}, genai.Content{}, genai.Content{}
	}
	return d
}

func (d *toolDetail) size() int {
	size := int(unsafe.Sizeof(*d)) + sizeOf(d.name, d.callID)
	if m := d.mcp; m != nil {
		size += int(unsafe.Sizeof(*m)) + sizeOf(m.Method, m.Target, m.RequestID, m.SessionID, m.Host)
	}
	return size
}

func (d *toolDetail) describe(s *span) {
	if d.asked {
		s.title(trace.SpanKindInternal, opExecuteTool, d.name)
		s.text(keyToolType, "function")
	} else {
		s.title(trace.SpanKindClient, d.mcp.Method, d.mcp.Target)
	}
	if d.asked || d.name != "" {
		s.text(keyOperation, opExecuteTool)
		s.text(keyToolName, d.name)
		s.text(keyToolCallID, d.callID)
	} else {
		s.text(keyPromptName, d.mcp.Target)
	}
	if d.mcp != nil {
		describeMCP(s, d.mcp)
	}
}

func describeMCP(s *span, m *genai.MCPCall) {
	s.text(keyMCPMethod, m.Method)
	s.text(keyRPCID, m.RequestID)
	s.text(keyMCPSession, m.SessionID)
	s.text(keyMCPProtocol, m.ProtocolVersion)
	if m.ErrorCode != 0 {
		s.text(keyRPCStatus, strconv.Itoa(m.ErrorCode))
	}
	if m.Stdio {
		s.text(keyTransport, "pipe")
		return
	}
	s.text(keyTransport, "tcp")
	s.text(keyProtocol, "http")
	s.server(m.Host, m.Port)
}

// retrievalDetail describes a query to a vector database.
type retrievalDetail struct {
	system, collection, host string
	port                     int
	topK                     int64
}

func newRetrievalDetail(q *genai.Retrieval) *retrievalDetail {
	return &retrievalDetail{system: q.System, collection: q.Collection, host: q.Host, port: q.Port, topK: q.TopK}
}

func (d *retrievalDetail) size() int { return int(unsafe.Sizeof(*d)) + sizeOf(d.collection, d.host) }

func (d *retrievalDetail) describe(s *span) {
	s.title(trace.SpanKindClient, opRetrieval, d.collection)
	s.text(keyOperation, opRetrieval)
	s.text(keyDBSystem, d.system)
	s.text(keyDBCollection, d.collection)
	s.text(keyDataSource, d.collection)
	s.server(d.host, d.port)
	if d.topK > 0 {
		s.add(keyTopK.Float64(float64(d.topK))) // A double in the conventions.
	}
}
