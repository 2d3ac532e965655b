package flow

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"
)

const (
	r15 Reg = iota + 1
	r14
	r13
	r12
	rbp
	rbx
	r11
	r10
	r9
	r8
	rax
	rcx
	rdx
	rsi
	rdi
	rsp Reg = 20
)

var amd64 = Arch{
	SP:         rsp,
	C:          ABI{Args: []Reg{rdi, rsi, rdx, rcx, r8, r9}, Result: rax, Saved: []Reg{rsp, rbx, rbp, r12, r13, r14, r15}},
	Go:         ABI{Args: []Reg{rax, rbx, rcx, rdi, rsi, r8}, Result: rax, Saved: []Reg{rsp, rbp}},
	Kernel:     ABI{Args: []Reg{rdi, rsi, rdx}, Result: rax},
	Number:     rax,
	pushed:     8,
	alignment:  16,
	decode:     decodeAMD64,
	references: referencesAMD64,
}

var encodingOrder = [16]Reg{rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15}

// register returns the general register that an argument is part of, and the
// size of that part.
func register(arg x86asm.Arg) (Reg, int) {
	r, _ := arg.(x86asm.Reg)
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		return encodingOrder[r-x86asm.AL], 1
	case r >= x86asm.AH && r <= x86asm.R15B:
		return encodingOrder[r-x86asm.AH], 1
	case r >= x86asm.AX && r <= x86asm.R15:
		return encodingOrder[(r-x86asm.AX)%16], 2 << ((r - x86asm.AX) / 16)
	}
	return 0, 0
}

// address returns the base and displacement of a memory argument. The base is
// zero unless they are the whole address.
func address(m x86asm.Mem) (Reg, int64) {
	base, size := register(m.Base)
	if size != 8 || m.Index != 0 || m.Segment == x86asm.FS || m.Segment == x86asm.GS {
		return 0, 0
	}
	return base, int64(int32(m.Disp))
}

func decodeAMD64(code Code, addr uint64) (Inst, bool) {
	p := code.Code(addr, 15)
	if bytes.HasPrefix(p, []byte{0xf3, 0x0f, 0x1e, 0xfa}) { // ENDBR64, which x86asm lacks.
		return Inst{Addr: addr, Len: 4}, true
	}
	x, err := x86asm.Decode(p, 64)
	if err != nil || x.Op == 0 || x.Len == 0 {
		return Inst{}, false
	}
	in := Inst{Addr: addr, Len: x.Len}
	if !liftControl(&in, &x) {
		liftData(&in, &x)
	}
	// The kernel emulates the one-byte nop, and a push of a register that has
	// no prefix but REX.B. Only recent kernels emulate longer nops.
	push := p[x.Len-1]&0xf8 == 0x50 && (x.Len == 1 || x.Len == 2 && p[0] == 0x41)
	in.Emulated = in.Emulated || push || p[0] == 0x90
	return in, true
}

func (in *Inst) relative(displacement int64) uint64 {
	return in.Addr + uint64(in.Len) + uint64(int32(displacement))
}

func liftControl(in *Inst, x *x86asm.Inst) bool {
	rel, direct := x.Args[0].(x86asm.Rel)
	switch x.Op {
	case x86asm.RET:
		in.Kind = Return
	case x86asm.SYSCALL:
		in.Kind = Syscall
		in.clobber(rax, rcx, r11)
	case x86asm.UD1, x86asm.UD2, x86asm.HLT, x86asm.INT:
		in.Kind = Trap
	case x86asm.CALL:
		in.Kind, in.Emulated = Call, direct
	case x86asm.JMP:
		in.Kind, in.Emulated = Jump, direct
	case x86asm.LOOP, x86asm.LOOPE, x86asm.LOOPNE, x86asm.JRCXZ, x86asm.JECXZ, x86asm.XBEGIN:
		in.Kind = Branch
		in.clobber(rax, rcx)
	default:
		if !direct {
			return false
		}
		in.Kind, in.Emulated = Branch, true
	}
	switch arg := x.Args[0].(type) {
	case x86asm.Rel:
		in.Target = in.relative(int64(rel))
	case x86asm.Reg:
		in.Via, _ = register(arg)
	case x86asm.Mem:
		if arg.Base == x86asm.RIP {
			in.Slot = in.relative(arg.Disp)
			break
		}
		base, displacement := address(arg)
		in.Via = scratch
		in.add(Load, scratch, base, displacement, 8)
	}
	return true
}

func liftData(in *Inst, x *x86asm.Inst) {
	dst, size := register(x.Args[0])
	src, _ := register(x.Args[1])
	imm, hasImm := x.Args[1].(x86asm.Imm)
	switch op := x.Op; {
	case op == x86asm.CMP, op == x86asm.TEST, op == x86asm.BT, op == x86asm.NOP:
	case op == x86asm.PUSH:
		if dst == 0 {
			dst = scratch
			liftMove(in, x, x.Args[0], dst, 8)
		}
		in.add(Store, rsp, dst, -8, 8)
		in.add(Copy, rsp, rsp, -8, 8)
	case op == x86asm.LEAVE:
		in.add(Copy, rsp, rbp, 0, 8)
		dst = rbp
		fallthrough
	case op == x86asm.POP:
		in.add(Load, dst, rsp, 0, 8)
		in.add(Copy, rsp, rsp, 8, 8)
	case size >= 4 && op == x86asm.XOR && src == dst:
		in.add(Const, dst, 0, 0, 8)
	case size >= 4 && op == x86asm.ADD && hasImm:
		in.add(Copy, dst, dst, int64(imm), size)
	case size >= 4 && op == x86asm.SUB && hasImm:
		in.add(Copy, dst, dst, -int64(imm), size)
	case size >= 4 && op == x86asm.MOVSXD:
		liftMove(in, x, x.Args[1], dst, 4)
	case size >= 4 && (op == x86asm.MOV || op == x86asm.LEA):
		liftMove(in, x, x.Args[1], dst, size)
	case op == x86asm.MOV:
		in.overwrite(x, x.Args[0], src)
	default:
		in.overwrite(x, x.Args[0], 0)
		liftImplicit(in, x)
	}
}

func liftMove(in *Inst, x *x86asm.Inst, from x86asm.Arg, dst Reg, size int) {
	switch arg := from.(type) {
	case x86asm.Imm:
		in.add(Const, dst, 0, int64(arg), size)
	case x86asm.Mem:
		base, displacement := address(arg)
		switch {
		case x.Op != x86asm.LEA:
			in.add(Load, dst, base, displacement, size)
		case arg.Base == x86asm.RIP:
			in.add(Const, dst, 0, int64(in.relative(arg.Disp)), size)
		default:
			in.add(Copy, dst, base, displacement, size)
		}
	default:
		src, _ := register(arg)
		in.add(Copy, dst, src, 0, size)
	}
}

// overwrite records that an argument is written: memory with src, if there is
// one, and otherwise with something unknown.
func (in *Inst) overwrite(x *x86asm.Inst, arg x86asm.Arg, src Reg) {
	const widestVector = 64
	if m, ok := arg.(x86asm.Mem); ok {
		base, displacement := address(m)
		size := x.MemBytes
		if size == 0 {
			size = widestVector
		}
		in.add(Store, base, src, displacement, size)
	} else if dst, _ := register(arg); dst != 0 {
		in.clobber(dst)
	}
}

// liftImplicit covers what instructions write besides their first argument.
func liftImplicit(in *Inst, x *x86asm.Inst) {
	switch x.Op {
	case x86asm.XCHG, x86asm.XADD:
		in.overwrite(x, x.Args[1], 0)
	case x86asm.IMUL:
		if x.Args[1] == nil {
			in.clobber(rax, rdx)
		}
	case x86asm.CMPXCHG, x86asm.CBW, x86asm.CWDE, x86asm.CDQE, x86asm.LAHF, x86asm.XLATB:
		in.clobber(rax)
	case x86asm.CWD, x86asm.CDQ, x86asm.CQO:
		in.clobber(rdx)
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.RDTSC, x86asm.XGETBV, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B:
		in.clobber(rax, rdx)
	case x86asm.CPUID, x86asm.RDTSCP, x86asm.PCMPESTRI, x86asm.PCMPISTRI:
		in.clobber(rax, rbx, rcx, rdx)
	case x86asm.PUSHFQ, x86asm.POPFQ, x86asm.ENTER:
		in.clobber(rsp, rbp)
	default:
		if opcode := x.Opcode >> 24; opcode >= 0xa4 && opcode <= 0xaf { // String instructions.
			in.clobber(rax, rcx, rsi, rdi)
		}
	}
}
