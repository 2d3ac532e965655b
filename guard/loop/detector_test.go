package loop

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentopsd/agentopsd/genai"
)

func content(text string) genai.Content {
	c := genai.Content{Digest: genai.DigestOf(text), Size: len(text), Sample: []byte(text)}
	if len(text) > genai.SampleLimit {
		c.Sample = []byte(text[:genai.SampleLimit/2] + text[len(text)-genai.SampleLimit/2:])
	}
	return c
}

type act struct {
	tool   string
	args   object
	result string
	took   time.Duration
}

type object = map[string]any

func (a act) arguments() string {
	text, _ := json.Marshal(a.args)
	return string(text)
}

var f = fmt.Sprintf

// prose is n words that depend on the seed alone.
func prose(seed, n int) string {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	text := make([]byte, 0, 7*n)
	for range n {
		for range 3 {
			text = append(text, "klmnprst"[r.IntN(8)], "aeiou"[r.IntN(5)])
		}
		text = append(text, ' ')
	}
	return string(text)
}

func uuid(seed int) string {
	r := rand.New(rand.NewPCG(uint64(seed), 2))
	return f("%08x-%04x-%04x-%04x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<16), r.IntN(1<<16), r.Int64N(1<<48))
}

// inTurn makes a script that goes round its parts, telling each the lap.
func inTurn(parts ...func(lap int) act) func(int) act {
	return func(i int) act { return parts[i%len(parts)](i / len(parts)) }
}

func always(a act) func(int) act { return func(int) act { return a } }

func query(lap int) string {
	return f("%s refund policy for damaged %s", []string{"the", "current", "official", "our", "latest", "full", "written"}[lap%7],
		[]string{"goods", "items", "parcels", "orders", "products"}[lap%5])
}

// forms are the ways in which an agent can put an action on the wire.
var forms = map[string]func(*Reader, act, int) Move{
	"native": func(r *Reader, a act, _ int) Move {
		return r.Tool(a.tool, content(a.arguments()), content(a.result), a.took)
	},
	"react": func(r *Reader, a act, i int) Move {
		reply := f("Thought %d: %s\nAction %d: %s\nAction Input: %s", i, prose(i, 12), i, a.tool, a.arguments())
		return r.Text(content(reply), content(f("Observation %d: %s", i, a.result)), a.took)
	},
	"bare": func(r *Reader, a act, i int) Move {
		return r.Text(content(f("%s\n@%s %s", prose(i, 12), a.tool, a.arguments())), content("Observation: "+a.result), a.took)
	},
	"fenced": func(r *Reader, a act, i int) Move {
		reply := f("%s\n```bash\n%s %s\n```", prose(i, 12), a.tool, a.arguments())
		return r.Text(content(reply), content(f("<returncode>0</returncode>\n<output>\n%s</output>", a.result)), a.took)
	},
}

// play returns the first finding and the steps, from 1, that first reach each level.
func play(form string, steps int, script func(int) act) (first Finding, alertAt, cutAt int) {
	var r Reader
	var d Detector
	for i := 0; i < steps && cutAt == 0; i++ {
		a := script(i)
		found := d.Judge([]Move{forms[form](&r, a, i)}, Pace{Interval: a.took, SlowPoll: 10 * time.Second})
		if found.Level >= Alert && alertAt == 0 {
			first, alertAt = found, i+1
		}
		if found.Level == Cut {
			cutAt = i + 1
		}
	}
	return first, alertAt, cutAt
}

func TestLoopsAreCut(t *testing.T) {
	status := func(result func(int) string) func(int) act {
		return func(i int) act { return act{tool: "get_order", args: object{"id": 7}, result: result(i)} }
	}
	for name, c := range map[string]struct {
		script         func(int) act
		rule           string
		alertBy, cutBy int
	}{
		"exact":        {status(func(int) string { return "shipped" }), Cycle, 3, 12},
		"exact, empty": {status(func(int) string { return "" }), Cycle, 3, 12},
		"busy wait":    {status(func(int) string { return "running" }), Cycle, 3, 12},
		"uuids":        {status(func(i int) string { return f(`{"error":"locked","id":%q}`, uuid(i)) }), Cycle, 3, 12},
		"request ids":  {status(func(i int) string { return f(`{"state":"open","request_id":%d}`, i) }), Cycle, 3, 12},
		"tokens":       {status(func(i int) string { return f("open, see req_%sx7k2q9", uuid(i)[:8]) }), Cycle, 3, 12},
		"times": {status(func(i int) string {
			at := time.Unix(1_790_000_000+int64(i)*4999, int64(i)*1234567)
			return f("%s open (%d) at %s in %.2fs", at.UTC().Format(time.RFC3339Nano), at.Unix(), at.Format(time.TimeOnly), float64(i)/7)
		}), Cycle, 3, 12},
		"large, with a time": {status(func(i int) string { return f("12:00:%02d %s", i, prose(1, 9000)) }), Cycle, 3, 12},
		"period 3":           {func(i int) act { return act{tool: f("t%d", i%3), result: prose(i%3, 9)} }, Cycle, 9, 12},
		"period 4, doubled":  {func(i int) act { return act{tool: f("t%d", i/2%2), result: prose(i/2%2, 9)} }, "", 12, 15},
		"period 20":          {func(i int) act { return act{tool: "read", args: object{"n": i % 20}, result: prose(i%20, 9)} }, NoProgress, 46, 51},
		"period 300":         {func(i int) act { return act{tool: "read", args: object{"n": i % 300}, result: prose(i%300, 9)} }, NoProgress, 606, 611},
		"shuffled": {func(i int) act {
			n := rand.New(rand.NewPCG(uint64(i), 3)).IntN(4)
			return act{tool: "read", args: object{"n": n}, result: prose(n, 9)}
		}, "", 12, 22},
		"reworded, same results": {inTurn(
			func(lap int) act { return act{tool: "search", args: object{"query": query(lap)}, result: prose(1, 30)} },
			func(lap int) act {
				return act{tool: "fetch", args: object{"topic": query(lap + 1)}, result: prose(2, 30)}
			},
			func(lap int) act {
				return act{tool: "summarize", args: object{"text": query(lap + 2)}, result: prose(3, 30)}
			},
		), NoProgress, 9, 15},
		"reworded, echoed in a failure": {func(i int) act {
			q := f("refund policy for damaged goods, take %d", i)
			return act{tool: "search", args: object{"query": q}, result: f("No results for %q.", q)}
		}, NoProgress, 8, 12},
		"reworded, echoed in an answer": {func(i int) act {
			return act{tool: "search", args: object{"query": query(i)}, result: f("Top hits for %q: faq, terms, returns", query(i))}
		}, "", 15, 20},
		"numbered, echoed in a long answer": {func(i int) act {
			q := f("refund policy for damaged goods, take %d", i)
			return act{tool: "search", args: object{"query": q}, result: f("%s: %s", q, prose(1, 30))}
		}, NoProgress, 8, 13},
		"a failure that mentions running": {always(act{tool: "shell", result: "Error running make", took: time.Second}), Cycle, 3, 12},
		"reworded, with notes saved between": {inTurn(
			func(lap int) act { return act{tool: "search", args: object{"query": query(lap)}, result: "[]"} },
			always(act{tool: "open_page", args: object{"url": "faq"}, result: prose(1, 30)}),
			func(lap int) act { return act{tool: "save_note", args: object{"note": query(lap)}, result: "saved"} },
		), NoProgress, 21, 33},
		"a fresh job that always fails": {inTurn(
			func(lap int) act { return act{tool: "start_job", result: f(`{"job":%q}`, uuid(lap))} },
			func(lap int) act {
				return act{tool: "get_job", args: object{"job": uuid(lap)}, result: f("Error: %s crashed", uuid(lap))}
			},
		), "", 9, 26},
	} {
		for form := range forms {
			t.Run(name+"/"+form, func(t *testing.T) {
				first, alertAt, cutAt := play(form, c.cutBy, c.script)
				require.NotZero(t, cutAt, "first alert at %d", alertAt)
				assert.LessOrEqual(t, alertAt, c.alertBy)
				assert.GreaterOrEqual(t, alertAt, 3)
				assert.Less(t, alertAt, cutAt, "the alert is what places the hold")
				if c.rule != "" && form == "native" {
					assert.Equal(t, c.rule, first.Rule)
				}
			})
		}
	}
}

func edit(result string) func(int) act {
	return func(lap int) act {
		return act{tool: "shell", args: object{"path": "app.py", "text": f("return compute(x) + %d", lap)}, result: result}
	}
}

var failingTests = always(act{tool: "run_tests", result: "FAILED test_app.py::test_sum - AssertionError. 1 failed in 0.2s"})

func TestWorkIsLeftAlone(t *testing.T) {
	batch := func(result string) func(int) act {
		return func(i int) act {
			return act{tool: "notify", args: object{"user": i, "body": "Your parcel is on its way"}, result: result}
		}
	}
	poll := func(result func(int) string) func(int) act {
		return func(i int) act {
			return act{tool: "get_job", args: object{"id": 7}, result: result(i), took: 2 * time.Second}
		}
	}
	for name, script := range map[string]func(int) act{
		"batch, ok":           batch("ok"),
		"batch, empty":        batch(""),
		"batch, JSON":         batch(`{"success": true, "error": null, "warnings": [], "region": "eu", "tier": "free"}`),
		"batch, not English":  batch("erledigt"),
		"batch, receipt ids":  func(i int) act { return batch(f(`{"status":"sent","message":%q}`, uuid(i)))(i) },
		"batch with a commit": inTurn(batch("ok"), always(act{tool: "commit", result: "ok"}), always(act{tool: "list", result: prose(1, 20)})),
		"queue of ids": inTurn(
			func(lap int) act { return act{tool: "next_item", result: uuid(lap)} },
			func(lap int) act { return act{tool: "handle", args: object{"id": uuid(lap)}, result: "done"} }),
		"numbered searches": func(i int) act {
			return act{tool: "search", args: object{"query": f("facts on topic %d", i)}, result: f("Results for facts on topic %d", i)}
		},
		"paging": func(i int) act {
			return act{tool: "search", args: object{"query": "open invoices", "page": i}, result: f(`{"rows":%q}`, prose(i, 60))}
		},
		"paging through ids": func(i int) act {
			var ids []string
			for n := range 20 {
				ids = append(ids, uuid(20*i+n))
			}
			return act{tool: "next_page", result: strings.Join(ids, ", ")}
		},
		"paging on the server":      func(i int) act { return act{tool: "next_page", result: f("item%d item%d", 2*i, 2*i+1)} },
		"edit and test":             inTurn(edit("ok"), failingTests),
		"edit and test, silent":     inTurn(edit("Your command ran successfully and did not produce any output."), failingTests),
		"edit and test, no output":  inTurn(edit("(no output)"), failingTests),
		"edit and test, a bad name": inTurn(edit("Updated src/errors.py and error_handler.py"), failingTests),
		"poll":                      poll(func(int) string { return `{"status": "running", "error": null}` }),
		"poll, counting":            poll(func(i int) string { return f("in progress, %d%% %s", i, prose(1, 20)) }),
		"poll with a sleep tool": inTurn(
			always(act{tool: "get_job", result: "phase B"}),
			always(act{tool: "sleep", args: object{"seconds": 3}, result: "ok", took: 3 * time.Second})),
		"reading again after each compaction": func(i int) act {
			if n := i % 30; n < 15 {
				return act{tool: "read", args: object{"path": n}, result: prose(n, 40)}
			}
			return act{tool: "read", args: object{"path": i + 100}, result: prose(i+100, 40)}
		},
	} {
		for form := range forms {
			t.Run(name+"/"+form, func(t *testing.T) {
				first, alertAt, _ := play(form, 95, script)
				assert.Zero(t, alertAt, "%+v", first)
			})
		}
	}
}

func TestDoubtfulRunsAlertButAreNeverCut(t *testing.T) {
	for name, c := range map[string]struct {
		script func(int) act
		rule   string
	}{
		"a slow tool that may be a poll": {always(act{tool: "get_job", result: "phase B", took: 30 * time.Second}), Cycle},
		"a poll that never ends":         {always(act{tool: "get_job", result: "queued", took: time.Second}), NoProgress},
		"near-identical results": {func(i int) act {
			return act{tool: "search", args: object{"query": prose(i, 4)}, result: prose(0, 80) + prose(i+1, 1)}
		}, Stagnation},
		"a change deep in a large result": {func(i int) act {
			return act{tool: "dump", result: prose(1, 3000) + prose(i, 2) + prose(2, 3000)}
		}, Stagnation},
		"different items, none found": {func(i int) act {
			return act{tool: "get_user", args: object{"id": i}, result: "Error: not found"}
		}, NoProgress},
		"edits that never change the test": {inTurn(
			func(lap int) act { return act{tool: "edit_file", args: object{"text": prose(lap, 9)}, result: "ok"} }, failingTests), NoProgress},
	} {
		t.Run(name, func(t *testing.T) {
			first, _, cutAt := play("native", 200, c.script)
			assert.Equal(t, c.rule, first.Rule)
			assert.Zero(t, cutAt)
		})
	}
}

func TestSteadySimilarityIsStagnationOnlyWhenHigh(t *testing.T) {
	assert.True(t, stagnant([]float32{0.97, 0.95, 0.99, 0.96, 0.93, 0.98}))
	assert.False(t, stagnant([]float32{0.02, 0.03, 0.01, 0.02, 0.04, 0.02}), "low entropy among results that all differ")
	assert.False(t, stagnant([]float32{1, 1, 0.75, 1, 0.85, 0.65}), "high on average, but unsteady")
}

func TestParallelCallsAreOneStep(t *testing.T) {
	var r Reader
	var d Detector
	move := func(tool, result string) Move { return forms["native"](&r, act{tool: tool, result: result}, 0) }
	pace := Pace{SlowPoll: time.Minute}
	for i := range 30 {
		moves := []Move{move("fetch", prose(i, 9))}
		for range 20 {
			moves = append(moves, move("get_config", "a=1"))
		}
		require.Zero(t, d.Judge(moves, pace), "one new result is progress")
	}
	a, b := move("a", prose(100, 9)), move("b", prose(101, 9))
	assert.Zero(t, d.Judge([]Move{a, b}, pace))
	assert.Zero(t, d.Judge([]Move{b, a}, pace))
	assert.Equal(t, Finding{Level: Alert, Rule: Cycle, Repeats: 3, Steps: 3, Tools: []string{"a", "b"}}, d.Judge([]Move{a, b}, pace))
}

func TestDialogueLoopsOnlyAtMachineSpeed(t *testing.T) {
	for took, want := range map[time.Duration]Level{time.Millisecond: Cut, 3 * time.Second: Healthy} {
		var r Reader
		var d Detector
		var found Finding
		for range 20 {
			found = d.Judge([]Move{r.Text(content("You are welcome!"), content("Thank you!"), took)}, Pace{SlowPoll: time.Minute})
		}
		assert.Equal(t, want, found.Level, took)
	}
}

func TestCycleAgreesWithTheDefinition(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var c cycle
		var states []uint64
		lap := make([]uint64, 1+r.IntN(9))
		for i := range lap {
			lap[i] = r.Uint64N(3)
		}
		for i := range 60 {
			if states = append(states, lap[i%len(lap)]); r.IntN(25) == 0 {
				states[i] = 9
			}
			longest := 0
			for p := 1; p <= i; p++ {
				covered := p
				for covered <= i && states[i-covered] == states[i-covered+p] {
					covered++
				}
				if covered >= alertLaps*p {
					longest = max(longest, covered)
				}
			}
			_, steps := c.add(states[i])
			require.Equal(t, longest, steps, states)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var r Reader
	var d Detector
	for i := range 10_000 {
		d.Judge([]Move{r.Tool(f("t%d", i), content("{}"), content(prose(i, 3)), 0)}, Pace{SlowPoll: time.Minute})
	}
	assert.LessOrEqual(t, len(d.memory.young)+len(d.memory.old), 2*generation)
	assert.Len(t, d.tools, maxPeriod)
}

func FuzzReader(f *testing.F) {
	f.Add("search", `{"query":"a b","n":[1]}`, `{"error":null,"request_id":"2026-01-02T03:04:05Z"} 1.5 s`)
	f.Add("", "Action 1: x[y]\n```", "Observation 1: 漢\xe3")
	f.Fuzz(func(t *testing.T, name, action, result string) {
		var r Reader
		for _, read := range []func() Move{
			func() Move { return r.Tool(name, content(action), content(result), 0) },
			func() Move { return r.Text(content(action), content(result), 0) },
		} {
			var d Detector
			var found Finding
			for range cutSteps {
				found = d.Judge([]Move{read()}, Pace{SlowPoll: time.Minute})
			}
			require.Equal(t, Cut, found.Level, "any text, repeated exactly, is a loop")
		}
		new(Speakers).IsNew(content(result))
	})
}
