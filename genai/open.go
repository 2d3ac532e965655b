package genai

import (
	"net/http"
	"time"

	"github.com/agentopsd/agentopsd/exchange"
)

// openModelCall is the decoder of every model API.
func openModelCall(o *opener, request *exchange.Request) observer {
	switch {
	case request.Inbound, request.Protocol == exchange.Stdio, request.Protocol == exchange.NATS:
		return nil
	case request.Protocol == exchange.WebSocket:
		return openSocket(o, request)
	case request.Headless:
		return &suspectedCall{httpCall: newHTTPCall(o, request, headless(), route{})}
	}
	if parked := o.background.polledBy(request); parked != nil {
		h := newHTTPCall(o, request, parked.api, route{})
		h.polls = true
		return h
	}
	if request.Method != http.MethodPost {
		return nil
	}
	switch a, r := findAPI(request.Path); {
	case a == nil:
		return nil
	case r.common:
		return &suspectedCall{httpCall: newHTTPCall(o, request, a, r)}
	default:
		return newHTTPCall(o, request, a, r)
	}
}

// suspectedCall is an exchange whose path does not prove it to be a model call.
// It outlives its httpCall, which goes back to a pool at the end.
type suspectedCall struct {
	*httpCall
	recognized bool
}

func (s *suspectedCall) Recognized() bool {
	return s.recognized || s.httpCall != nil && s.isCall()
}

func (s *suspectedCall) End(at time.Time, err error) {
	s.conclude(at, err)
	s.recognized = s.isCall()
	s.release()
	s.httpCall = nil
}
