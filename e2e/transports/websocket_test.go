package transports_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"

	"github.com/agentopsd/agentopsd/internal/harness"
	"github.com/agentopsd/agentopsd/internal/mockprovider"
)

// socketAPI holds the words in which Responses and Realtime differ.
type socketAPI struct {
	model, closing, details, greeting string
}

var socketAPIs = map[string]socketAPI{
	"responses": {model: "gpt-4o-mini", closing: "response.completed", details: "input_tokens_details"},
	"realtime": {
		model: "gpt-realtime", closing: "response.done", details: "input_token_details",
		greeting: `{"type":"session.created","session":{"id":"sess_1","model":"gpt-realtime"}}`,
	},
}

func (api socketAPI) events(id int) []string {
	usage := mockprovider.UsageOf(id, 0)
	response := fmt.Sprintf(`"id":"resp_%d","model":%q`, id, api.model)
	events := []string{`{"type":"response.created","response":{` + response + `,"status":"in_progress"}}`}
	for i := range 20 {
		events = append(events, fmt.Sprintf(`{"type":"response.output_text.delta","response_id":"resp_%d","delta":"word%d "}`, id, i))
	}
	return append(events, fmt.Sprintf(
		`{"type":%q,"response":{%s,"status":"completed","output":[],"usage":{"input_tokens":%d,"output_tokens":%d,%q:{"cached_tokens":%d}}}}`,
		api.closing, response, usage.Input, usage.Output, api.details, usage.CacheRead))
}

// serve answers each response.create with the usage of the id in its metadata.
func (api socketAPI) serve(t *testing.T, w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
	if !assert.NoError(t, err) {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	assert.Equal(t, "permessage-deflate", w.Header().Get("Sec-WebSocket-Extensions"), "with context takeover")
	socket.SetReadLimit(-1)
	if api.greeting != "" {
		assert.NoError(t, socket.Write(r.Context(), websocket.MessageText, []byte(api.greeting)))
	}
	for {
		var create struct {
			Metadata struct{ ID string }
			Response struct{ Metadata struct{ ID string } }
		}
		if wsjson.Read(r.Context(), socket, &create) != nil {
			return
		}
		id, _ := strconv.Atoi(cmp.Or(create.Metadata.ID, create.Response.Metadata.ID))
		for _, event := range api.events(id) {
			assert.NoError(t, socket.Write(r.Context(), websocket.MessageText, []byte(event)))
		}
	}
}

func testWebSockets(t *testing.T, client func(api string) []string) {
	for name, api := range socketAPIs {
		t.Run(name, func(t *testing.T) {
			provider := harness.Provider(t, mockprovider.Options{})
			provider.Handle("GET /v1/"+name, func(w http.ResponseWriter, r *http.Request) { api.serve(t, w, r) })
			spans := harness.Run(t, harness.Options{Provider: provider}, client(name)...).Spans()

			want := map[string]mockprovider.Usage{}
			for id := range agents * rounds {
				want[fmt.Sprint("resp_", id)] = mockprovider.UsageOf(id, 0)
			}
			requireUsage(t, want, spans)
			assert.Len(t, spans.Calls().With("gen_ai.request.model", api.model), len(want))
		})
	}
}

func TestWebSocketNode(t *testing.T) {
	testWebSockets(t, func(api string) []string { return node(t, "websocket.cjs", api, agents, rounds) })
}
