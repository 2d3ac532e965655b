package tlsparse

import (
	"bytes"
	"strings"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	whitespace    = " \t\r\n"
)

var sseOpenings = []string{"data:", "event:", "id:", "retry:", ":"}

// sniffer picks a reply's framer by its first bytes. Servers and proxies get
// Content-Type wrong, so that only settles what the bytes leave open.
type sniffer struct {
	declared string
	opening  []byte // The bytes so far, while they fit more than one framing.
	chosen   framer
}

func (s *sniffer) write(out *documents, p []byte) error {
	if s.chosen == nil {
		if len(s.opening) > 0 {
			p = append(s.opening, p...)
		}
		p = bytes.TrimLeft(p, byteOrderMark+whitespace)
		if s.chosen = s.choose(p); s.chosen == nil {
			s.opening = bytes.Clone(p)
			return nil
		}
		s.opening = nil
	}
	return s.chosen.write(out, p)
}

// choose returns nil if it needs more bytes.
func (s *sniffer) choose(p []byte) framer {
	if isProperPrefix(p, byteOrderMark) {
		return nil
	}
	switch p[0] {
	case '{':
		return &jsonLines{declared: strings.Contains(s.declared, "ndjson") || strings.Contains(s.declared, "jsonl")}
	case '[':
		return whole{}
	case 0: // The high byte of a frame's length.
		return &eventStream{}
	}
	for _, opening := range sseOpenings {
		if hasPrefix(p, opening) {
			return &sse{}
		}
		if isProperPrefix(p, opening) {
			return nil
		}
	}
	if strings.HasPrefix(s.declared, "text/event-stream") {
		return &sse{}
	}
	return whole{}
}

func (s *sniffer) finish(out *documents) error {
	if s.chosen == nil {
		out.write(s.opening)
		out.finish()
		return nil
	}
	return s.chosen.finish(out)
}

func (s *sniffer) resync() bool { return s.chosen != nil && s.chosen.resync() }

func (s *sniffer) free(c *Conn) {
	if frames, ok := s.chosen.(*eventStream); ok {
		frames.partial.free(c)
	}
}

func hasPrefix(p []byte, prefix string) bool {
	return len(p) >= len(prefix) && string(p[:len(prefix)]) == prefix
}

func isProperPrefix(p []byte, of string) bool {
	return len(p) < len(of) && string(p) == of[:len(p)]
}
