package mcp_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/internal/harness"
	"github.com/agentopsd/agentopsd/internal/mockprovider"
)

// startChroma runs the real server, which cannot pick a port of its own.
func startChroma(t *testing.T) (port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().(*net.TCPAddr)
	require.NoError(t, listener.Close())
	port = strconv.Itoa(address.Port)

	chroma := harness.Tool(t, "mcp/node_modules/chromadb/dist/cli.mjs")
	harness.Spawn(t, harness.Command([]string{"ANONYMIZED_TELEMETRY=False"},
		harness.Node(t), chroma, "run", "--host", "127.0.0.1", "--port", port, "--path", t.TempDir()))
	harness.Eventually(t, "Chroma", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return port
}

// Chroma is a real server. The other four are stubs behind their real clients.
func TestRetrieval(t *testing.T) {
	harness.RequireRoot(t)
	systems := []string{"qdrant", "pinecone", "weaviate", "milvus", "chroma"}
	provider := harness.Provider(t, mockprovider.Options{Script: func(r *mockprovider.Request) mockprovider.Reply {
		reply := mockprovider.Reply{Text: mockprovider.Answer, Usage: mockprovider.UsageOf(1, r.Step)}
		if r.Step < len(systems) {
			reply.ToolCalls = []mockprovider.ToolCall{{Name: systems[r.Step], Arguments: fmt.Sprintf(`{"limit":%d}`, r.Step+2)}}
		}
		return reply
	}})
	for path, body := range map[string]string{
		"/collections/docs/points/query": `{"status":"ok","result":{"points":[]}}`,
		"/query":                         `{"matches":[],"namespace":"docs"}`,
		"/v1/graphql":                    `{"data":{"Get":{"docs":[]}}}`,
		"/v2/vectordb/entities/search":   `{"code":0,"data":[]}`,
	} {
		provider.Handle("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, body)
		})
	}
	daemon := harness.Run(t, harness.Options{Provider: provider}, node(t, "retrieval.cjs", provider.URL, startChroma(t))...)

	spans := daemon.Spans()
	require.Len(t, spans.Operation("retrieval"), len(systems))
	for i, system := range systems {
		found := spans.Named("retrieval docs").With("db.system.name", system).With("db.collection.name", "docs")
		require.Len(t, found, 1, system)
		assert.EqualValues(t, i+2, found[0].Attrs.Float("gen_ai.request.top_k"), system)
		assert.False(t, found[0].Failed, system)
		assert.Equal(t, spans.Named("execute_tool " + system)[0].SpanID, found[0].ParentID, system)
	}
	assert.NotContains(t, string(daemon.Collector.Raw()), "PLANTED")
}
