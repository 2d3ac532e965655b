package genai

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/exchange"
)

func inboundRequest(method, query, contentType string) exchange.Request {
	return exchange.Request{
		Inbound: true, Method: method, RawQuery: query,
		Header: http.Header{"Traceparent": {"00-1"}, "Content-Type": {contentType}},
	}
}

func TestInboundTexts(t *testing.T) {
	const task, form = `plan a "trip" to Oslo`, "application/x-www-form-urlencoded"
	for name, c := range map[string]struct {
		request exchange.Request
		body    string
	}{
		"JSON":           {inboundRequest("POST", "", ""), ` {"id":"short","messages":[{"content":"plan a \"trip\" to \u004fslo"}]}`},
		"text":           {inboundRequest("POST", "", form), task},
		"form":           {inboundRequest("POST", "", form), "q=plan+a+%22trip%22+to+Oslo"},
		"query of a GET": {inboundRequest("GET", "n=1&q=plan+a+%22trip%22+to+Oslo", ""), ""},
	} {
		r := newToolRig()
		r.send(r.open(openInbound, c.request), exchange.Client, c.body)
		require.Len(t, r.inbound, 1, name)
		assert.Equal(t, []Digest{DigestOf(task)}, r.inbound[0].Texts, name)
		assert.Equal(t, task, string(r.inbound[0].Longest), name)
		assert.Equal(t, "00-1", r.inbound[0].Context.TraceParent, name)
	}
	assert.Nil(t, newToolRig().open(openInbound, exchange.Request{Inbound: true}))
}

func TestInboundKeepsBothEndsOfALongBody(t *testing.T) {
	long := strings.Repeat("x", 3*SampleLimit)
	body := `["` + long + `"`
	for i := range 1000 {
		body += fmt.Sprintf(`,"message %d"`, i)
	}
	r := newToolRig()
	r.send(r.open(openInbound, inboundRequest("POST", "", "")), exchange.Client, body+"]")
	found := r.inbound[0]
	assert.Len(t, found.Texts, maxInboundTexts)
	assert.Subset(t, found.Texts, []Digest{DigestOf(long), DigestOf("message 999")})
	assert.Len(t, found.Longest, maxInboundLongest)
}

func TestInboundPrefersWordsToKeys(t *testing.T) {
	const key = "0123456789abcdef0123456789abcdef"
	r := newToolRig()
	r.send(r.open(openInbound, inboundRequest("POST", "", "")), exchange.Client, `["`+key+`","where is my order?","`+key+`"]`)
	r.open(openInbound, inboundRequest("GET", "key="+key, ""))
	assert.Equal(t, "where is my order?", string(r.inbound[0].Longest))
	assert.Nil(t, r.inbound[1].Longest)
}
