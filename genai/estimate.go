package genai

import "math"

// promptSize keeps what an estimate of a prompt's tokens needs. Most replies
// have usage, so text is only sampled here, and counted if it comes to that.
type promptSize struct {
	text, tools textSampler
	messages    int
	calls       int
	attachments int
	tokenIDs    int
}

func (s *promptSize) reset() {
	*s = promptSize{text: textSampler{kept: s.text.kept[:0]}, tools: textSampler{kept: s.tools.kept[:0]}}
}

func (s *promptSize) footprint() int { return len(s.text.kept) + len(s.tools.kept) }

func (s *promptSize) addCall(p *part) {
	s.calls++
	s.text.write(p.name)
	s.addText(&p.arguments.text)
}

// addText samples a text of which only the ends may be left.
func (s *promptSize) addText(t *textBuilder) {
	for left := t.size; left > 0; left -= len(t.kept) {
		s.text.write(t.kept[:min(left, len(t.kept))])
	}
}

const (
	samplerWindow  = 128
	samplerWindows = 32
)

// textSampler keeps evenly spaced windows of a text: all of it at first, and
// every other one each time that it fills up.
type textSampler struct {
	kept  []byte
	size  int
	shift uint // One window in 1<<shift is kept.
}

func (s *textSampler) write(p []byte) {
	start := s.size
	s.size += len(p)
	for {
		if len(s.kept) == samplerWindow*samplerWindows {
			for i := 1; i < samplerWindows/2; i++ {
				copy(s.kept[i*samplerWindow:], s.kept[2*i*samplerWindow:][:samplerWindow])
			}
			s.kept = s.kept[:len(s.kept)/2]
			s.shift++
		}
		filled := len(s.kept) % samplerWindow
		next := (len(s.kept)-filled)<<s.shift + filled
		if next >= s.size {
			return
		}
		room := samplerWindow - filled
		if s.shift == 0 {
			room = samplerWindow*samplerWindows - len(s.kept)
		}
		s.kept = append(s.kept, p[next-start:min(len(p), next-start+room)]...)
	}
}

// scale extends a count over a sample to the whole text.
func scale(count func([]byte) float64, sample []byte, size int) float64 {
	if len(sample) == 0 {
		return 0
	}
	return count(sample) * float64(size) / float64(len(sample))
}

// What a chat template adds, in tokens.
const (
	perPrompt     = 3
	perMessage    = 4
	perToolCall   = 8
	perToolSet    = 14
	perAttachment = 765
	bytesPerToken = 4.3
	perSchemaWord = 1.0
	perReplyCall  = 8
)

// estimate fills in the counts that the wire did not give.
func (m *modelCall) estimate(u *Usage) {
	if !m.reply.counts.hasInput() {
		u.Input = int64(math.Round(m.size.tokens(m.call.Operation)))
	}
	u.Output = max(u.Output, int64(math.Round(m.reply.tokens())))
}

func (s *promptSize) tokens(operation Operation) float64 {
	n := scale(countTokens, s.text.kept, s.text.size) + float64(s.tokenIDs+perAttachment*s.attachments)
	if operation != Chat && operation != GenerateContent || s.messages == 0 {
		return n
	}
	if s.tools.size > len("[]") {
		n += perToolSet + perSchemaWord*scale(countSchemaTokens, s.tools.kept, s.tools.size)
	}
	return n + float64(perPrompt+perMessage*s.messages+perToolCall*s.calls)
}

func (r *reply) tokens() float64 {
	n := scale(countTokens, r.text.kept, r.text.size) + float64(r.thought)/bytesPerToken
	var framing float64
	for _, call := range r.calls {
		n += scale(countTokens, call.arguments.text.kept, call.arguments.text.size)
		framing += perReplyCall + countTokens(call.name)
	}
	// OpenAI streams a token in each event. Where the text bears that out, the
	// number of events is the better figure.
	if pieces := float64(r.pieces - len(r.calls)); math.Abs(pieces-n) <= max(2, n/5) && pieces > 0 {
		n = pieces
	}
	return n + framing
}
