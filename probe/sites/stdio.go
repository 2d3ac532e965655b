package sites

import (
	"io"
	"os"
	"slices"

	"github.com/agentopsd/agentopsd/probe/sites/internal/flow"
	"github.com/agentopsd/agentopsd/probe/sites/internal/object"
)

// wrapper is a function that makes one system call on (fd, buffer, length).
type wrapper struct {
	name string
	role Role
}

var (
	libcWrappers = []wrapper{{"read", Read}, {"write", Wrote}, {"writev", WroteVector}}
	goWrappers   = []wrapper{{"syscall.read", Read}, {"syscall.write", Wrote}}
)

// FindStdio returns the plan for the read, write and writev system calls of
// glibc, musl or a Go program, and one without sites for any other file. The
// sites lie after the system call, so that a thread already blocked in it is seen.
func FindStdio(f *os.File) (Plan, error) { return findStdio(f) }

func findStdio(r io.ReaderAt) (Plan, error) {
	b, err := open(r)
	if b == nil {
		return Plan{}, err
	}
	find := b.libcStdio
	if b.isGo() {
		find = b.goStdio
	}
	sites, err := find()
	switch {
	case b.Err() != nil:
		return Plan{}, b.Err()
	case err != nil:
		return Plan{}, unsupported(Stdio, err)
	}
	return Plan{Library: Stdio, Sites: sites}, nil
}

func (b *executable) libcStdio() ([]Site, error) {
	// Other libraries export read only to pass it on.
	if _, isLibc := b.Exported("__libc_start_main"); !isLibc {
		return nil, nil
	}
	const cancellationDepth = 3
	return b.wrapperSites(libcWrappers, &b.code.C, cancellationDepth, b.Exported)
}

func (b *executable) goStdio() ([]Site, error) {
	table, err := b.goTable()
	if err != nil {
		return nil, err
	}
	symbols := table.lookup(goWrappers[0].name, goWrappers[1].name)
	return b.wrapperSites(goWrappers, &b.code.Go, 1, func(name string) (object.Symbol, bool) {
		symbol, ok := symbols[name]
		return symbol, ok
	})
}

func (b *executable) wrapperSites(wrappers []wrapper, abi *flow.ABI, depth int, lookup func(string) (object.Symbol, bool)) ([]Site, error) {
	var sites []Site
	for _, w := range wrappers {
		symbol, ok := lookup(w.name)
		if !ok {
			continue
		}
		f, err := b.analyzeWithCallees(symbol, abi, depth)
		if err != nil {
			return nil, err
		}
		own, err := f.afterSystemCalls(w.role)
		if err != nil {
			return nil, err
		}
		sites = append(sites, own...)
	}
	return sites, nil
}

// afterSystemCalls returns a site after each system call instruction of a
// wrapper. If it has none, it returns one after the call of the stub that all
// system calls share, where the stub is proved to have left the arguments.
func (f *function) afterSystemCalls(role Role) ([]Site, error) {
	fd := f.Param(0).Int32()
	calls, args := f.where(func(n *flow.Node) bool { return n.Kind == flow.Syscall }), f.file.code.Kernel.Args
	if len(calls) == 0 {
		calls, args = f.where(func(n *flow.Node) bool { return n.Kind == flow.Call }), f.abi.Args
	}
	var sites []Site
	for _, call := range calls {
		i := slices.IndexFunc(args[:len(args)-2], func(r flow.Reg) bool { return f.Before(call, r).Int32() == fd })
		if i < 0 || len(call.Succs) != 1 || f.isStackGrowth(call) {
			continue
		}
		want := operands{conn: fd, buf: f.Before(call, args[i+1]), len: f.Result(call)}
		if role == WroteVector {
			want.len, want.result = f.Before(call, args[i+2]).Int32(), want.len
		}
		site, ok := f.following(call, role, want)
		if !ok {
			site, ok = f.site(call.Succs[0], role, want)
		}
		if !ok {
			return nil, f.errorf("the system call's arguments are lost at %#x", call.Addr)
		}
		sites = append(sites, site)
	}
	if len(sites) == 0 {
		return nil, f.errorf("no system call")
	}
	return sites, nil
}

// isStackGrowth reports whether a call is followed by a new start, as Go's morestack is.
func (f *function) isStackGrowth(call *flow.Node) bool {
	return call != f.Nodes[0] && len(f.Nodes[0].Preds) > 0 && flow.Reaching(f.Nodes[0])[call]
}
