package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/genai"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/price"
	"github.com/agentopsd/agentopsd/workload"
)

var epoch = time.Unix(1_800_000_000, 0)

func identity(tenant, name string) *workload.Identity {
	return &workload.Identity{Tenant: tenant, Name: name, Agent: name, CostCenter: "cc"}
}

func step(id *workload.Identity, model string, cost price.Money) *conversation.Step {
	return &conversation.Step{
		Conversation: &conversation.Conversation{Tenant: id.Tenant}, Workload: id, Number: 1,
		Cost: price.Cost{Priced: true, Total: cost, Tier: "standard"},
		Call: &genai.Call{
			Operation: genai.Chat, Provider: "openai", Host: "h", Port: 443, Status: 200,
			Start: epoch, FirstChunk: epoch.Add(20 * time.Millisecond), End: epoch.Add(time.Second),
			Prompt: genai.Prompt{Model: model},
			Usage:  genai.Usage{Tokens: genai.Tokens{Input: 100, CacheRead: 60, Output: 4}, Source: genai.Reported},
		},
	}
}

func scrape(t *testing.T, m *Metrics) string {
	t.Helper()
	_, err := m.registry.Gather()
	require.NoError(t, err)
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, response.Code)
	return response.Body.String()
}

// matching returns the values of the lines of a metric that hold every fragment.
func matching(page, name string, fragments ...string) (values []string) {
lines:
	for line := range strings.Lines(page) {
		for _, fragment := range fragments {
			if !strings.Contains(line, fragment) {
				continue lines
			}
		}
		if strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ") {
			values = append(values, strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
		}
	}
	return values
}

func TestEverythingIsCounted(t *testing.T) {
	m, id := New(DefaultConfig()), identity("acme", "bot")
	m.now = func() time.Time { return epoch }
	m.StepStarted(step(id, "gpt", 0))
	streamed := step(id, "gpt", price.Dollar/4)
	streamed.Call.Chunks, streamed.Call.LastChunk = 11, epoch.Add(320*time.Millisecond)
	m.StepEnded(streamed)
	unpriced, limited := step(id, "homemade", 0), step(id, "gpt", 0)
	unpriced.Cost, unpriced.Call.Usage.Source = price.Cost{UnknownModel: true}, genai.Estimated
	limited.Cost, limited.Call.Usage = price.Cost{}, genai.Usage{Source: genai.Missing}
	limited.Call.Status, limited.Call.Error, limited.Call.FirstChunk = 429, "429", time.Time{}
	m.StepEnded(unpriced)
	m.StepEnded(limited)
	m.ToolEnded(&conversation.ToolExecution{
		Workload: id, Tenant: "acme", Start: epoch, End: epoch.Add(3 * time.Second), Call: genai.ToolCall{Name: "docs_search"},
		Error: "tool_error", MCP: &genai.MCPCall{Method: "tools/call", Target: "search", Stdio: true, Start: epoch, End: epoch.Add(2 * time.Second)},
	})
	m.ToolEnded(&conversation.ToolExecution{Workload: id, Tenant: "acme", MCP: &genai.MCPCall{Method: "tools/list"}})
	m.RetrievalEnded(&conversation.Retrieval{Workload: id, Tenant: "acme", Query: &genai.Retrieval{System: "qdrant"}})
	m.Tripped(&guard.Trip{Workload: id, Tenant: "acme", Rule: "cycle", Action: guard.Cut})
	m.Blind(id, "api.openai.com", "no_tls_library")
	m.Dropped("probe")("ring_full", 3)

	page := scrape(t, m)
	for _, want := range [][]string{
		{"0.25", "agent_cumulative_cost_dollars_total"},
		{"0.25", "agent_cumulative_cost_dollars_total", `tenant_id="acme"`, `model_tier="standard"`, `cost_center="cc"`},
		{"1", "agentopsd_calls_total", `status="ok"`, `usage_source="reported"`},
		{"1", "agentopsd_calls_total", `status="ok"`, `usage_source="estimated"`},
		{"1", "agentopsd_calls_total", `status="rate_limited"`, `usage_source="missing"`},
		{"60", "agentopsd_tokens_total", `model="gpt"`, `type="cache_read"`},
		{"1", "agentopsd_unpriced_calls_total", `model="homemade"`},
		{"0", "agentopsd_unpriced_calls_total", `model="gpt"`},
		{"1", "agentopsd_rate_limited_total", `model="gpt"`},
		{"100", "gen_ai_client_token_usage_sum", `model="gpt"`, `gen_ai_token_type="input"`},
		{"1", "gen_ai_client_token_usage_count", `model="gpt"`, `gen_ai_token_type="output"`},
		{"0", "gen_ai_client_token_usage_bucket", `model="gpt"`, `"output"`, `le="1"`},
		{"1", "gen_ai_client_token_usage_bucket", `model="gpt"`, `"output"`, `le="4"`},
		{"1", "gen_ai_client_operation_duration_seconds_count", `error_type="429"`},
		{"0.02", "gen_ai_client_operation_time_to_first_chunk_seconds_sum", `model="gpt"`},
		{"0", "gen_ai_client_operation_time_per_output_chunk_seconds_bucket", `le="0.02"`},
		{"10", "gen_ai_client_operation_time_per_output_chunk_seconds_bucket", `le="0.04"`},
		{"3", "agent_tool_call_duration_seconds_sum"},
		{"1", "agent_tool_call_duration_seconds_count", `tool_name="docs_search"`, `status="error"`},
		{"2", "mcp_client_operation_duration_seconds_sum", `gen_ai_tool_name="search"`, `network_transport="pipe"`},
		{"1", "agent_retrieval_duration_seconds_count", `db_system_name="qdrant"`},
		{"1", "agentopsd_breaker_trips_total", `rule="cycle"`, `action="cut"`},
		{"1.8e+09", "agentopsd_breaker_last_trip_timestamp_seconds"},
		{"1", "agentopsd_blind_spots_total", `workload="bot"`, `host="api.openai.com"`, `reason="no_tls_library"`},
		{"3", "agentopsd_dropped_total", `stage="probe"`, `reason="ring_full"`},
		{"1", "agentopsd_conversations_open"},
	} {
		assert.Equal(t, want[:1], matching(page, want[1], want[2:]...), want[1:])
	}
	problems, err := testutil.GatherAndLint(m.registry)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestMoneyDoesNotDrift(t *testing.T) {
	m, call := New(DefaultConfig()), step(identity("acme", "bot"), "gpt", price.Dollar/10)
	for range 10_000 {
		m.StepEnded(call)
	}
	assert.Equal(t, []string{"1000"}, matching(scrape(t, m), nameCost))
}

func TestOverflowKeepsTheTenantAndSparesOtherWorkloads(t *testing.T) {
	m := New(Config{MaxSeries: 100, MaxSeriesPerWorkload: 30})
	for noisy := range 4 {
		for n := range 1000 {
			m.StepEnded(step(identity("acme", fmt.Sprint("noisy", noisy)), fmt.Sprint(n), price.Dollar))
		}
	}
	m.StepEnded(step(identity("acme", "quiet"), "gpt", price.Dollar))

	page := scrape(t, m)
	const admitted = 30 + 30 + 15 + reservedSeries
	assert.Len(t, matching(page, nameCost, `"noisy`), admitted)
	assert.Equal(t, []string{"1"}, matching(page, nameCost, `"quiet"`))
	assert.Equal(t, []string{fmt.Sprint(4000 - admitted)}, matching(page, nameCost, `tenant_id="acme"`, `model="_overflow"`))
	assert.Equal(t, []string{fmt.Sprint(4000 - admitted)}, matching(page, "agentopsd_label_overflow_total", nameCost))
}

func TestEndlessTenantsAreCappedAndOldSeriesLapse(t *testing.T) {
	m, now := New(Config{MaxSeries: 20, MaxSeriesPerWorkload: 5}), epoch
	m.now = func() time.Time { return now }
	for n := range 1000 {
		m.StepEnded(step(identity(fmt.Sprint(n), "bot"), "gpt", price.Dollar))
	}
	page := scrape(t, m)
	assert.Len(t, matching(page, nameCost), 20+20+1)
	assert.Equal(t, []string{"960"}, matching(page, nameCost, `tenant_id="_overflow"`))

	now = now.Add(seriesLifetime + time.Second)
	assert.Empty(t, matching(scrape(t, m), nameCost))
	m.StepEnded(step(identity("new", "bot"), "gpt", price.Dollar))
	assert.Len(t, matching(scrape(t, m), nameCost, `tenant_id="new"`, `model="gpt"`), 1)
}

func TestHostileNamesStayText(t *testing.T) {
	m := New(DefaultConfig())
	for _, name := range []string{"a\xffb", "a\xfeb", "x\"} 1\nforged 1"} {
		m.StepEnded(step(identity("acme", name), name, price.Dollar))
	}
	page := scrape(t, m)
	assert.Equal(t, []string{"2", "1"}, matching(page, nameCost))
	assert.Empty(t, matching(page, "forged"))
}

func TestValidate(t *testing.T) {
	require.NoError(t, DefaultConfig().Validate())
	assert.ErrorContains(t, Config{MaxSeriesPerWorkload: 1}.Validate(), "max_series:")
	assert.ErrorContains(t, Config{MaxSeries: 1}.Validate(), "max_series_per_workload:")
}

func BenchmarkStepEnded(b *testing.B) {
	m, call := New(DefaultConfig()), step(identity("acme", "bot"), "gpt-4o-mini", 1)
	b.ReportAllocs()
	for b.Loop() {
		m.StepEnded(call)
	}
}
