// Command loadgen makes streamed OpenAI chat calls to the mock provider at
// $MOCK_URL, at as little cost to itself as it can. It prints two lines in the
// form of harness.Outcome: one for its first call, and one for the others.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentopsd/agentopsd/internal/cputime"
)

var (
	calls       = flag.Int64("calls", 100, "calls after the first")
	connections = flag.Int("connections", 1, "calls in flight")
	rate        = flag.Float64("rate", 0, "calls a second; 0 for as many as possible")
	promptSize  = flag.Int("prompt", 1000, "bytes of each prompt")
	directives  = flag.String("mock", "events=10", "directives for the provider")
	http2       = flag.Bool("http2", false, "use HTTP/2")
	uniqueNames = flag.Bool("unique-names", false, "name a new model and a new tool in each call")
)

type outcome struct {
	mu      sync.Mutex
	Seconds []float64
	Error   string
	CPU     float64
}

type generator struct {
	client http.Client
	prompt []byte
}

func main() {
	flag.Parse()
	transport := &http.Transport{MaxIdleConnsPerHost: *connections, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!*http2)
	transport.Protocols.SetHTTP2(*http2)
	const sentence = `It said \"déjà vu\", and went on to explain the policy in the usual way.\n`
	g := generator{http.Client{Transport: transport}, bytes.Repeat([]byte(sentence), *promptSize/len(sentence))}

	var first, rest outcome
	g.call(0, &first)
	first.print()

	var next atomic.Int64
	var workers sync.WaitGroup
	start := time.Now()
	for range *connections {
		workers.Go(func() {
			for n := next.Add(1); n <= *calls; n = next.Add(1) {
				if *rate > 0 {
					time.Sleep(time.Until(start.Add(time.Duration(float64(n) / *rate * float64(time.Second)))))
				}
				g.call(n, &rest)
			}
		})
	}
	workers.Wait()
	rest.print()
}

func (g *generator) call(n int64, into *outcome) {
	start := time.Now()
	err := g.post(n)
	into.mu.Lock()
	defer into.mu.Unlock()
	if err != nil {
		into.Error = err.Error()
	} else {
		into.Seconds = append(into.Seconds, time.Since(start).Seconds())
	}
}

func (g *generator) post(n int64) error {
	model, tail := "gpt-4o-mini", `"}]}`
	if *uniqueNames {
		model = fmt.Sprint("model-", n)
		tail = fmt.Sprintf(`"},{"role":"assistant","tool_calls":[{"id":"call_%d","type":"function","function":{"name":"tool-%[1]d","arguments":"{}"}}]},`+
			`{"role":"tool","tool_call_id":"call_%[1]d","content":"ok"}]}`, n)
	}
	head := fmt.Sprintf(`{"model":%q,"stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"Task %d of %d. `,
		model, n, os.Getpid())
	request, err := http.NewRequest(http.MethodPost, os.Getenv("MOCK_URL")+"/v1/chat/completions",
		io.MultiReader(strings.NewReader(head), bytes.NewReader(g.prompt), strings.NewReader(tail)))
	if err != nil {
		return err
	}
	request.ContentLength = int64(len(head) + len(g.prompt) + len(tail))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Mock", "skim="+model+" "+*directives)
	response, err := g.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func (o *outcome) print() {
	o.CPU = cputime.Of(0).Seconds()
	if err := json.NewEncoder(os.Stdout).Encode(o); err != nil {
		log.Fatal(err)
	}
}
