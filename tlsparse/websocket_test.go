package tlsparse

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	coder "github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/exchange"
)

// tap records the bytes of a real connection.
type tap struct {
	net.Conn
	mu    sync.Mutex
	steps []step
}

func (t *tap) note(s step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, s)
}

func (t *tap) Write(p []byte) (int, error) {
	t.note(sent(string(p)))
	return t.Conn.Write(p)
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.note(received(string(p[:n])))
	return n, err
}

// echoSession records a real client and server that echo the messages.
func echoSession(t testing.TB, mode coder.CompressionMode, messages []string) []step {
	ctx := t.Context()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket := must(coder.Accept(w, r, &coder.AcceptOptions{CompressionMode: mode}))
		socket.SetReadLimit(-1)
		for {
			kind, message, err := socket.Read(ctx)
			if err != nil || socket.Write(ctx, kind, message) != nil {
				return
			}
		}
	}))
	defer server.Close()

	var wire tap
	transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		wire.Conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return &wire, err
	}}
	socket, _, err := coder.Dial(ctx, server.URL+"/ws", &coder.DialOptions{CompressionMode: mode, HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // The socket owns it.
	require.NoError(t, err)
	socket.SetReadLimit(-1)
	for _, message := range messages {
		require.NoError(t, socket.Write(ctx, coder.MessageText, []byte(message)))
		_, _, err := socket.Read(ctx)
		require.NoError(t, err)
	}
	require.NoError(t, socket.Close(coder.StatusNormalClosure, ""))
	return wire.steps
}

func TestWebSocketWithARealPeer(t *testing.T) {
	var messages []string
	for i, size := range []int{5, 200, 200, 70_000, 3000, 20_000, 3000, 20_000, 126} {
		messages = append(messages, prose(uint64(i%2), size))
	}
	want := fmt.Sprintf("GET /ws %q 101 %q", messages, messages)
	for _, mode := range []coder.CompressionMode{coder.CompressionDisabled, coder.CompressionContextTakeover, coder.CompressionNoContextTakeover} {
		steps := echoSession(t, mode, messages)
		requireAnySplit(t, Options{}, steps, want)
		found := newRig(t, Options{}).play(steps...).records[0]
		assert.Equal(t, exchange.WebSocket, found.request.Protocol)
		assert.Equal(t, mode != coder.CompressionDisabled, found.header.Get("Sec-Websocket-Extensions") != "")
	}
}

var (
	wsUpgrade  = sent("GET /ws HTTP/1.1\r\nUpgrade: WebSocket\r\n\r\n")
	wsAccepted = received("HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n")
)

func wsFrame(first byte, payload string) step {
	return received(string([]byte{first, byte(len(payload))}) + payload)
}

// The compressed frames are the examples of RFC 7692, 7.2.3.
func TestWebSocketFragmentsAndControlFrames(t *testing.T) {
	requireAnySplit(t, Options{}, []step{
		wsUpgrade, wsAccepted,
		wsFrame(0x01, "Hel"), wsFrame(0x89, "ping"), wsFrame(0x00, ""), wsFrame(0x80, "lo"),
		wsFrame(0x41, "\xf2\x48\xcd"), wsFrame(0x8a, ""), wsFrame(0x80, "\xc9\xc9\x07\x00"),
		wsFrame(0xc1, "\xf2\x00\x11\x00\x00"),
		wsFrame(0xc1, "\xf3\x48\xcd\xc9\xc9\x07\x00\x00"),
		wsFrame(0xc1, "\xf2\x00\x11\x00\x00"),
		wsFrame(0x01, "unfinished"),
	}, `GET /ws [] 101 ["Hello" "Hello" "Hello" "Hello" "Hello" "lost"] connection closed`)
}

func TestRefusedUpgradeIsAnOrdinaryResponse(t *testing.T) {
	steps := []step{wsUpgrade, received("HTTP/1.1 401 No\r\nContent-Length: 2\r\n\r\n{}"), ask2, answer2}
	requireAnySplit(t, Options{}, steps, `GET /ws [] 401 ["{}"]`, second)
}

func TestWebSocketGaps(t *testing.T) {
	hello, again := wsFrame(0xc1, "\xf2\x48\xcd\xc9\xc9\x07\x00"), wsFrame(0xc1, "\xf2\x00\x11\x00\x00")
	plain := wsFrame(0x81, `{"a":1}`)
	r := newRig(t, Options{}).play(
		wsUpgrade, wsAccepted,
		received(plain.data[:4]), lost(received("xx")), received(plain.data[6:]), plain,
		lost(received(plain.data[:4])), received(plain.data[4:]), plain,
		hello, lost(hello), again, hello, again,
	)
	// A message that refers to lost text fails; it is not filled from older text.
	assert.Equal(t, []string{"lost", `{"a":1}`, "lost", `{"a":1}`, "Hello", "lost", "lost", "Hello", "Hello"}, r.records[0].docs[exchange.Server])
	r.close()
}

func TestNegotiatedWindow(t *testing.T) {
	accepted := http.Header{"Sec-Websocket-Extensions": {strings.ToUpper(`permessage-deflate; server_max_window_bits="12"; client_no_context_takeover`)}}
	assert.Equal(t, 4096, negotiatedWindow(accepted, "server"))
	assert.Zero(t, negotiatedWindow(accepted, "client"))
}
