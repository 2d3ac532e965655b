package genai

// What the reported values hold, roughly. Each observer counts its own buffers.

func (c *Context) footprint() int {
	return len(c.TraceParent) + len(c.TraceState) + len(c.Baggage) + len(c.Tenant) +
		len(c.SessionID) + len(c.AgentID) + len(c.ParentAgentID)
}

func (c *Call) footprint() int {
	p := &c.Prompt
	n := 1024 + c.Context.footprint() + 48*len(p.Messages) +
		len(p.System.Sample) + len(p.Task.Sample) + len(p.UserText.Sample) + len(p.Tools.Sample)
	for i := range p.Messages {
		n += 8 * len(p.Messages[i].ToolCallIDs)
	}
	for i := range p.Results {
		result := &p.Results[i]
		if n += 1024 + len(result.Content.Sample); result.Call != nil {
			n += len(result.Call.Arguments.Sample)
		}
	}
	return n
}

func (c *MCPCall) footprint() int { return 1024 + c.Context.footprint() + len(c.Arguments.Sample) }
