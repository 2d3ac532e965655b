package flow

import "slices"

// call forgets what a callee may change: the registers that it need not save,
// the stack below the frame, and slots whose addresses it is given.
func (f *Func) call(n *Node, s *state) {
	before := *s
	top, known := f.StackOffset(s.regs[f.program.SP])
	s.dropSlots(func(sl slot) bool {
		return known && sl.offset < top || slices.ContainsFunc(f.abi.Args, func(r Reg) bool {
			offset, onStack := f.StackOffset(s.regs[r])
			return onStack && offset == sl.offset
		})
	})
	for r := Reg(1); r < regCount; r++ {
		if !slices.Contains(f.abi.Saved, r) {
			s.regs[r] = n.fresh(r, onWrite)
		}
	}
	if outcome := f.outcomes[n]; outcome != nil && known {
		f.applyOutcome(outcome, &before, s, top-f.program.pushed)
	}
}

// applyOutcome adds to s what a callee is proved to leave in registers and in
// its caller's frame. Its stack pointer on entry was at calleeTop.
func (f *Func) applyOutcome(outcome, before, s *state, calleeTop int32) {
	translate := func(v Value) (Value, bool) {
		own := before.regs[v.origin.reg].Plus(v.Offset)
		own.Narrow = own.Narrow || v.Narrow
		return own, v.origin.when == onEntry && v.origin.reg != f.program.SP
	}
	for r, v := range outcome.regs {
		if own, ok := translate(v); ok && !slices.Contains(f.abi.Saved, Reg(r)) {
			s.regs[r] = own
		}
	}
	for _, sl := range outcome.slots {
		if own, ok := translate(sl.value); ok && sl.offset >= f.program.pushed {
			s.put(calleeTop+sl.offset, 8, own)
		}
	}
}

// outcome returns what holds whenever f returns, or nil if it may leave another way.
func (f *Func) outcome() *state {
	end := Node{id: -1}
	for _, n := range f.Nodes {
		if n.Escapes() {
			return nil
		}
		if f.Leaves(n) {
			end.merge(n.in)
		}
	}
	return end.in
}
