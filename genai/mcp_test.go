package genai

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/exchange"
)

// toolRig drives a Decoder with whole documents, a byte at a time, and keeps
// everything but model calls.
type toolRig struct {
	Sink
	decoder    *Decoder
	content    bool
	clock      time.Time
	drops      map[string]int
	calls      []*MCPCall
	retrievals []*Retrieval
	inbound    []*Inbound
}

func newToolRig() *toolRig {
	r := &toolRig{clock: time.Unix(1000, 0), drops: map[string]int{}}
	r.decoder = NewDecoder(Options{Dropped: func(reason string, n int) { r.drops[reason] += n }})
	return r
}

func (r *toolRig) MCPCallEnded(call *MCPCall)      { r.calls = append(r.calls, call) }
func (r *toolRig) RetrievalEnded(query *Retrieval) { r.retrievals = append(r.retrievals, query) }
func (r *toolRig) InboundSeen(inbound *Inbound)    { r.inbound = append(r.inbound, inbound) }

type toolOpener = func(*opener, *exchange.Request) observer

func (r *toolRig) open(open toolOpener, request exchange.Request) exchange.Observer {
	r.clock = r.clock.Add(time.Second)
	request.Start = r.clock
	return open(&opener{Decoder: r.decoder, sink: r, content: r.content}, &request)
}

func (r *toolRig) send(to exchange.Observer, side exchange.Side, documents ...string) {
	for _, document := range documents {
		r.clock = r.clock.Add(time.Second)
		event, rest, named := strings.Cut(document, "|")
		if !named {
			event, rest = "", document
		}
		to.Begin(side, r.clock, event)
		for i := range len(rest) {
			to.Write(side, r.clock, []byte{rest[i]})
		}
		to.Finish(side, r.clock)
	}
}

// post plays a whole HTTP exchange and reports whether it was opened.
func (r *toolRig) post(open toolOpener, request exchange.Request, body string, status int, replies ...string) bool {
	if request.Method == "" {
		request.Method = http.MethodPost
	}
	observer := r.open(open, request)
	if observer == nil {
		return false
	}
	r.send(observer, exchange.Client, body)
	observer.Response(r.clock, status, http.Header{"Mcp-Session-Id": {"issued"}})
	r.send(observer, exchange.Server, replies...)
	observer.End(r.clock, nil)
	return true
}

func (r *toolRig) outcomes() (all []string) {
	for _, call := range r.calls {
		all = append(all, strings.Join(strings.Fields(fmt.Sprint(call.RequestID, " ", call.Method, " ", call.Target, " ", call.Error)), " "))
	}
	return all
}

var (
	mcpStdio = exchange.Request{Protocol: exchange.Stdio}
	mcpPost  = exchange.Request{Host: "tools.test", Port: 443, Path: "/any", Header: http.Header{
		"Accept": {"application/json, text/event-stream"}, "Traceparent": {"from-header"}, "Tracestate": {"a=header"},
	}}
)

func mcpAsk(id any, name string) string {
	return fmt.Sprintf(`{"method":"tools/call","params":{"name":%q,"arguments":{"b":2,"a":"x"}},"jsonrpc":"2.0","id":%v}`, name, id)
}

func mcpAnswer(id any, result string) string {
	return fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%v}`, result, id)
}

func TestMCPOverStdio(t *testing.T) {
	r := newToolRig()
	pipe := r.open(openMCP, mcpStdio)
	r.send(pipe, exchange.Client, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
	r.send(pipe, exchange.Server, "a log line", mcpAnswer(0, `{"protocolVersion":"2025-06-18"}`))
	r.send(pipe, exchange.Client, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, `{"jsonrpc":"2.0","id":9,"method":"ping"}`,
		mcpAsk(1, "slow"), "["+mcpAsk(`"two"`, "bad")+","+mcpAsk(3, "unknown")+"]", mcpAsk(4, "dropped"), mcpAsk(5, "hung"),
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":4}}`)
	r.send(pipe, exchange.Server, `{"jsonrpc":"2.0","id":1,"method":"sampling/createMessage"}`, mcpAnswer(9, "{}"),
		mcpAnswer(`"two"`, `{"content":[],"isError":true}`), `{"jsonrpc":"2.0","id":3,"error":{"code":-32602,"message":"secret"}}`)
	r.send(pipe, exchange.Client, mcpAnswer(1, "{}"))
	r.send(pipe, exchange.Server, mcpAnswer(1, `{"content":[{"isError":true}]}`))
	pipe.End(r.clock, exchange.ErrClosed)

	require.Equal(t, []string{
		"0 initialize", "4 tools/call dropped cancelled", "two tools/call bad tool_error",
		"3 tools/call unknown -32602", "1 tools/call slow", "5 tools/call hung connection_closed",
	}, r.outcomes())
	slow := r.calls[4]
	assert.Equal(t, "2025-06-18", slow.ProtocolVersion)
	assert.Equal(t, 10*time.Second, slow.End.Sub(slow.Start))
	assert.True(t, slow.Stdio)
	assert.Nil(t, slow.Arguments.Sample)
	assert.Nil(t, slow.Result.Sample)
	assert.Zero(t, r.decoder.memory.Used())

	var asked jsonBuilder
	asked.write([]byte(`{"a": "x", "b": 2.0}`))
	assert.Equal(t, asked.digest(), slow.Arguments.Digest, "it matches the model's spelling of the arguments")
}

func TestMCPOverHTTP(t *testing.T) {
	r := newToolRig()
	r.content = true
	r.post(openMCP, mcpPost, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, 200,
		`message|{"jsonrpc":"2.0","method":"notifications/progress"}`, "message|"+mcpAnswer(1, `{"tools":[{"name":"a"}]}`))
	r.post(openMCP, mcpPost, `{"jsonrpc":"2.0","id":2,"method":"prompts/get","params":{"name":"p","_meta":{
		"io.modelcontextprotocol/protocolVersion":"2026-07-28","traceparent":"from-meta","baggage":"k=v"}}}`, 200, mcpAnswer(2, "{}"))
	r.post(openMCP, mcpPost, mcpAsk(3, "denied"), 401, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000}}`)
	r.post(openMCP, mcpPost, mcpAsk(5, "resumed"), 200)
	r.post(openMCP, mcpPost, `{"jsonrpc":"2.0","id":4,"method":"eth_call"}`, 200, mcpAnswer(4, "{}"))

	require.Equal(t, []string{"1 tools/list", "2 prompts/get p", "3 tools/call denied 401"}, r.outcomes())
	assert.JSONEq(t, `[{"name":"a"}]`, string(r.calls[0].Result.Sample))
	assert.Equal(t, "issued", r.calls[0].SessionID)
	assert.Equal(t, Context{TraceParent: "from-header", TraceState: "a=header"}, r.calls[0].Context)
	assert.Equal(t, Context{TraceParent: "from-meta", Baggage: "k=v"}, r.calls[1].Context)
	assert.Equal(t, "2026-07-28", r.calls[1].ProtocolVersion)
	assert.False(t, r.post(openMCP, exchange.Request{Path: "/v1/chat/completions"}, "{}", 200))
}

func TestMCPRoundTripsForInputAreOneCall(t *testing.T) {
	r := newToolRig()
	start := r.clock.Add(time.Second)
	r.post(openMCP, mcpPost, mcpAsk(1, "deploy"), 200, mcpAnswer(1, `{"resultType":"input_required"}`))
	again := strings.Replace(mcpAsk(2, "deploy"), `"name"`, `"inputResponses":{},"name"`, 1)
	r.post(openMCP, mcpPost, again, 200, mcpAnswer(2, `{"resultType":"complete"}`))
	require.Equal(t, []string{"2 tools/call deploy"}, r.outcomes())
	assert.Equal(t, start, r.calls[0].Start)
}

func TestMCPOverTheTwoConnectionTransport(t *testing.T) {
	r := newToolRig()
	events := r.open(openMCP, exchange.Request{Method: "GET", Path: "/sse", Header: http.Header{"Accept": {"text/event-stream"}}})
	r.send(events, exchange.Server, "endpoint|/messages?session=1")
	endpoint := exchange.Request{Path: "/messages", RawQuery: "session=1"}
	r.post(openMCP, endpoint, mcpAsk(1, "late"), 202, "Accepted")
	r.post(openMCP, endpoint, mcpAsk(2, "refused"), 400)
	r.send(events, exchange.Server, "message|"+mcpAnswer(1, "{}"))
	events.End(r.clock, exchange.ErrClosed)
	assert.Equal(t, []string{"2 tools/call refused 400", "1 tools/call late"}, r.outcomes())
	assert.Empty(t, r.decoder.mcp.endpoints)
}

func TestMCPLossIsCountedNotBlamedOnTheTool(t *testing.T) {
	r := newToolRig()
	pipe := r.open(openMCP, mcpStdio)
	for id := range maxMCPPending + 2 {
		r.send(pipe, exchange.Client, mcpAsk(id, "t"))
	}
	pipe.Lost(exchange.Server, r.clock, exchange.ErrGap)
	r.send(pipe, exchange.Server, mcpAnswer(7, "{}"))
	pipe.End(r.clock, exchange.ErrClosed)
	assert.Equal(t, []string{"7 tools/call t"}, r.outcomes())
	assert.Equal(t, map[string]int{"mcp_pending": 2, "mcp_response_unseen": maxMCPPending - 1}, r.drops)
}

func FuzzMCP(f *testing.F) {
	f.Add(mcpAsk(1, "t"), mcpAnswer(1, `{"content":[],"isError":true}`))
	f.Add("["+mcpAsk(1, "t")+"]", "endpoint|/m?s=1")
	f.Fuzz(func(t *testing.T, request, reply string) {
		r := newToolRig()
		r.post(openMCP, mcpPost, request, 200, reply)
		require.Zero(t, r.decoder.memory.Used())
		require.Empty(t, r.decoder.mcp.endpoints)
		for _, call := range r.calls {
			require.Equal(t, strings.ToValidUTF8(call.Target+call.RequestID, ""), call.Target+call.RequestID)
		}
	})
}
