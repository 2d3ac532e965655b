package tlsparse

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/aws/smithy-go/eventstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/exchange"
)

func replied(docs ...string) string { return fmt.Sprintf(`POST /1 ["q1"] 200 %q`, docs) }

func awsFrame(payload string, headers ...string) string {
	message := eventstream.Message{Payload: []byte(payload)}
	for i := 0; i < len(headers); i += 2 {
		message.Headers.Set(headers[i], eventstream.StringValue(headers[i+1]))
	}
	var frame bytes.Buffer
	must(0, eventstream.NewEncoder().Encode(&frame, message))
	return frame.String()
}

var framings = map[string]struct {
	body string
	want []string
}{
	"events":           {"event: a\ndata: 1\n\ndata: 2\n\nevent:b\nid: 7\ndata:3\n\n", []string{"a|1", "2", "b|3"}},
	"events with CRLF": {"event: a\r\ndata: 1\r\n\r\ndata: 2\r\n\r\n", []string{"a|1", "2"}},
	"events with CR":   {"data: 1\r\rdata: 2\r\r", []string{"1", "2"}},
	"comments":         {": ping\n\n:\ndata: 1\n: inside\ndata: 2\n\nevent: empty\n\ndata: 3\n\n", []string{"1\n2", "3"}},
	"odd fields":       {"retry: 5\ndatabase: x\ndata: a\ndata\ndata:  b: c\n\n", []string{"a\n\n b: c"}},
	"byte order mark":  {"\xef\xbb\xbf\ndata: 1\n\n", []string{"1"}},
	"unterminated":     {"data: 1\n\ndata: 2", []string{"1", "2"}},
	"a large event":    {"data: " + prose(1, 3000) + "\n\n", []string{prose(1, 3000)}},
	"one object":       {"\n\n  {\"data:\": \"\\n\\n\"}\n", []string{`{"data:": "\n\n"}`}},
	"indented object":  {"{\n \"a\": {\n }\n}\n", []string{"{\n \"a\": {\n }\n}"}},
	"array":            {"[{}\n,\r\n{}]", []string{"[{}\n,\r\n{}]"}},
	"an object a line": {"{\"a\":1}\r\n\n{\"a\":2}\n{\"a\":3}", []string{`{"a":1}`, `{"a":2}`, `{"a":3}`}},
	"AWS events": {
		awsFrame(`{"a":1}`, ":event-type", "delta", ":message-type", "event") +
			awsFrame(prose(2, 5000), ":event-type", "chunk") +
			awsFrame("{}", ":message-type", "exception", ":exception-type", "throttlingException"),
		[]string{`delta|{"a":1}`, "chunk|" + prose(2, 5000), "exception:throttlingException|{}"},
	},
}

func TestFramingIgnoresContentType(t *testing.T) {
	for name, c := range framings {
		t.Run(name, func(t *testing.T) {
			for _, contentType := range []string{"", "application/json", "text/event-stream", "application/x-ndjson"} {
				steps := []step{ask1, received(ok(c.body, "Content-Type: "+contentType))}
				requireAnySplit(t, Options{}, steps, replied(c.want...))
			}
		})
	}
}

func TestOtherTextIsOneDocument(t *testing.T) {
	for _, body := range []string{"<html>\n\n</html>", "error: no\n\ndata: 1", "da"} {
		requireAnySplit(t, Options{}, []step{ask1, received(ok(body))}, replied(body))
	}
}

func TestCorruptEventFrameIsNotDelivered(t *testing.T) {
	frame := awsFrame("100", ":event-type", "usage")
	body := frame + strings.Replace(frame, "100", "900", 1)
	requireAnySplit(t, Options{}, []step{ask1, received(ok(body))}, replied("usage|100", "lost")+" malformed data: malformed_framing")
}

func TestCompressionChangesNothing(t *testing.T) {
	for coding := range compressors {
		t.Run(coding, func(t *testing.T) {
			header := "Content-Encoding: " + coding
			request := sent(post("/1", compressed(coding, "q1"), header))
			for _, name := range []string{"events", "a large event", "an object a line", "AWS events"} {
				c := framings[name]
				requireAnySplit(t, Options{}, []step{request, received(ok(compressed(coding, c.body), header))}, replied(c.want...))
			}
		})
	}
}

func TestFlushedBytesAreDeliveredAtOnce(t *testing.T) {
	events := []string{"data: 1\n\n", "data: " + prose(3, 100_000) + "\n\n", "data: 3\n\n"}
	streams := map[string][]string{"x-gzip": {}}
	for _, event := range events {
		streams["x-gzip"] = append(streams["x-gzip"], compressed("gzip", event)) // A member each.
	}
	for coding := range compressors {
		streams[coding] = compress(coding, events...)
	}
	for coding, pieces := range streams {
		r := newRig(t, Options{}).play(ask1, received(chunkedHead("Content-Encoding: "+coding)))
		for i := range events {
			require.Len(t, r.play(received(chunk(pieces[i]))).records[0].docs[exchange.Server], i+1, coding)
		}
		r.close()
	}
}

func TestCompressedRequestEndsWithItsLastByte(t *testing.T) {
	prompt := prose(4, 300_000)
	for coding := range compressors {
		r := newRig(t, Options{}).play(sent(post("/1", compressed(coding, prompt), "Content-Encoding: "+coding)))
		require.Equal(t, []string{prompt}, r.records[0].docs[exchange.Client], coding)
	}
}

func TestBrokenCompressionIsReported(t *testing.T) {
	for coding := range compressors {
		r := newRig(t, Options{}).play(ask1, received(ok("\xff\xff not compressed", "Content-Encoding: "+coding)), ask2, answer2)
		assert.Equal(t, []string{replied("lost") + " malformed data: malformed_compression", second}, r.close(), coding)
	}
}

func TestCompressedStreamNeedNotBeClosed(t *testing.T) {
	for coding := range compressors {
		flushed := compress(coding, "data: 1\n\n")[0]
		requireAnySplit(t, Options{}, []step{ask1, received(ok(flushed, "Content-Encoding: "+coding))}, replied("1"))
	}
}

// TestRandomStreams draws the events, their spelling, the coding, the chunks
// and the pieces that capture delivers.
func TestRandomStreams(t *testing.T) {
	codings := []string{"identity", "gzip", "deflate", "Deflate", "br", "zstd"}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(options ...string) string { return options[random.IntN(len(options))] }
		eol, coding := pick("\n", "\r\n", "\r"), pick(codings...)
		var want, pieces []string
		for i := range 1 + random.IntN(20) {
			text := prose(seed+uint64(i), 1+random.IntN(1<<random.IntN(13)))
			want = append(want, text)
			pieces = append(pieces, pick("", ": comment"+eol, "id: 1"+eol, eol)+pick("data:", "data: ")+text+eol+eol)
		}
		if coding != "identity" {
			pieces = compress(coding, pieces...)
		}
		reply := chunkedHead("Content-Encoding: " + coding)
		for _, piece := range split(random, 1<<random.IntN(12), []step{received(strings.Join(pieces, ""))}) {
			reply += chunk(piece.data)
		}
		steps := split(random, 1<<random.IntN(12), []step{ask1, received(reply + chunk("")), ask2, answer2})
		require.Equal(t, []string{replied(want...), second}, newRig(t, Options{}).play(steps...).close(), "seed %d", seed)
	}
}

func TestFirstLineThatOnlyLooksWhole(t *testing.T) {
	requireAnySplit(t, Options{}, []step{ask1, received(ok("{\"a\":{}\n}"))}, replied(`{"a":{}}`))
}
