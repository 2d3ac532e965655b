package sites

import (
	"github.com/agentopsd/agentopsd/probe/sites/internal/flow"
	"github.com/agentopsd/agentopsd/probe/sites/internal/object"
)

// systemCall is an instruction that makes a system call on a descriptor, itself
// or through a stub that takes the call's number as an argument.
type systemCall struct {
	node                    *flow.Node
	number, fd, buf, length flow.Value

	stub  *function
	inner []systemCall
}

// systemCalls follows a descriptor, which the fds all are, into system calls,
// through at most depth stubs.
func (f *function) systemCalls(fds []flow.Value, depth int) []systemCall {
	var calls []systemCall
	kernel := f.file.code.Kernel.Args
	for _, n := range f.Nodes {
		switch fd := f.Before(n, kernel[0]); {
		case n.Kind == flow.Syscall && fd.Among(fds):
			calls = append(calls, systemCall{
				node: n, number: f.Before(n, f.file.code.Number),
				fd: fd, buf: f.Before(n, kernel[1]), length: f.Before(n, kernel[2]),
			})
		case n.Kind == flow.Call && depth > 0:
			if call, ok := f.throughStub(n, fds, depth); ok {
				calls = append(calls, call)
			}
		}
	}
	return calls
}

func (f *function) throughStub(n *flow.Node, fds []flow.Value, depth int) (systemCall, bool) {
	params := f.Receives(n, fds)
	if len(params) == 0 {
		return systemCall{}, false
	}
	stub, err := f.file.analyze(object.Symbol{Addr: f.Callee(n)}, f.abi)
	if err != nil {
		return systemCall{}, false
	}
	inner := stub.systemCalls(params, depth-1)
	if len(inner) == 0 || f.Learn(n, stub.Func) != nil {
		return systemCall{}, false
	}
	return systemCall{
		node: n, number: f.Passed(n, inner[0].number),
		fd: f.Passed(n, inner[0].fd), buf: f.Passed(n, inner[0].buf), length: f.Passed(n, inner[0].length),
		stub: stub, inner: inner,
	}, true
}

// afterSystemCalls returns a site after each of the calls or, where their
// arguments are lost by then, inside their stubs. Other system calls share
// those, so sites there test the number.
func (f *function) afterSystemCalls(calls []systemCall, role Role, number int16, shared bool) ([]Site, bool) {
	var sites []Site
	for _, call := range calls {
		if site, ok := f.afterSystemCall(call, role, shared); ok {
			if shared {
				site.Expect = number
			}
			sites = append(sites, site)
			continue
		}
		if call.stub == nil {
			return nil, false
		}
		inner, ok := call.stub.afterSystemCalls(call.inner, role, number, true)
		if !ok {
			return nil, false
		}
		sites = append(sites, inner...)
	}
	return sites, true
}

func (f *function) afterSystemCall(call systemCall, role Role, shared bool) (Site, bool) {
	if !call.number.Known() || !call.fd.Known() || !call.buf.Known() || len(call.node.Succs) != 1 {
		return Site{}, false
	}
	want := operands{conn: call.fd.Int32(), buf: call.buf, len: f.Result(call.node)}
	if role == WroteVector {
		// Where the number of buffers is lost, the number of bytes bounds it.
		want.result = want.len
		if _, ok := f.Locate(call.node.Succs[0], call.length.Int32()); ok {
			want.len = call.length.Int32()
		}
	}
	if shared {
		want.unless = call.number.Int32()
	}
	if site, ok := f.following(call.node, role, want); ok {
		return site, true
	}
	next := call.node.Succs[0]
	site, ok := f.site(next, role, want)
	return site, ok && len(next.Preds) == 1
}
