// Package sites finds, in an ELF file, the instructions at which plaintext
// can be observed, and where its operands are at each of them.
//
// It prefers instructions that the kernel emulates, because it single-steps
// all others at ten times the cost. It never asks for a uretprobe.
package sites

// Library is an implementation whose calls can be observed.
type Library string

// The libraries that Find recognises.
const (
	OpenSSL   Library = "openssl"
	BoringSSL Library = "boringssl"
	GnuTLS    Library = "gnutls"
	Rustls    Library = "rustls"
	GoTLS     Library = "go"
	// Stdio stands for the read and write system calls of libc or the Go
	// runtime. Conn is then the file descriptor.
	Stdio Library = "stdio"
)

// Role says what has happened when a site is reached. Operands are read
// before the site's instruction executes.
type Role uint8

// A call passes exactly one Enter site and then at most one Exit site, which
// is paired with it by thread. Every call that moves bytes passes an Exit
// site. The other roles stand alone and are passed exactly once for their bytes.
const (
	// WriteEnter: Conn is about to write Len bytes at Buf.
	WriteEnter Role = iota + 1
	// ReadEnter: Conn is about to read into Buf.
	ReadEnter
	// WriteExit and ReadExit: Result tells how many bytes the call moved.
	WriteExit
	ReadExit
	// Wrote: Conn writes all Len bytes at Buf, or dies.
	Wrote
	// WroteVector: as Wrote, for Len {pointer, length} pairs at Buf. If Result
	// is set, only that many bytes were written.
	WroteVector
	// Read: Conn has received Len bytes at Buf. If Result is set and not
	// positive, it has received none, and Len means nothing.
	Read
	// WriteVectorEnter: as WriteEnter, for Len {pointer, length} pairs at Buf.
	WriteVectorEnter
	// Freed: Conn is no more, and the next one at its address is another.
	Freed
)

// Operand locates a 64-bit value: Reg+Offset, then Loads times replaced by
// the word at that address.
type Operand struct {
	// Reg is 1 plus the index of the register among the words of the kernel's
	// struct pt_regs. Zero means that there is no such operand.
	Reg    uint8
	Loads  uint8 // 0, 1 or 2.
	Offset int16
	// Int32 says that only the low half counts, as a signed number.
	Int32 bool
}

// Site is one instruction to probe. Negative lengths and results mean no bytes.
type Site struct {
	Offset   uint64 // In the file.
	Role     Role
	Emulated bool

	Conn, Buf, Len Operand
	// Count, on an Enter site, is the address at which the call stores the
	// number of bytes moved, as the _ex functions do. Result is then only a
	// status, positive on success.
	Count  Operand
	Result Operand
	// Unless, if it is set and differs from Expect, says that the hit is to be
	// ignored. Sites that differ in Expect may share an instruction.
	Unless Operand
	Expect int16
}

// RandomPath locates the handshake's client random from the Conn pointer. It
// is the proof of which socket a connection uses.
type RandomPath struct {
	Known bool
	// Indirect says that Offset counts from the pointer stored at Conn+Pointer.
	Indirect bool
	Pointer  uint16
	Offset   uint16
}

// Plan is how to observe one library in one file.
type Plan struct {
	Library Library
	Sites   []Site
	Random  RandomPath
}
