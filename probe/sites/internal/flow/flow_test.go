package flow

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const base = 0x10000

// memory is code that is loaded at base.
type memory []byte

func (m memory) Code(addr uint64, n int) []byte {
	rest := m[min(addr-base, uint64(len(m))):]
	return rest[:min(n, len(rest))]
}

func (memory) Pointer(uint64) uint64 { return 0 }

func assemble(t *testing.T, text string) memory {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return code
}

func TestWhereTheFirstArgumentIsAtTheReturn(t *testing.T) {
	for _, c := range []struct {
		name, code string
		want       Place
	}{
		{"untouched", "", Place{Reg: rdi}},
		{"lea rdi,[rdi+8]", "488d7f08", Place{Reg: rdi, Offset: -8}},
		{"mov edi,edi loses the top half", "89ff", Place{}},
		{"mov dil,0", "40b700", Place{}},
		{"mov bh,0 is not dil", "b700", Place{Reg: rdi}},
		{"xchg rax,rdi", "4897", Place{}},
		{"rep stosb", "f3aa", Place{}},
		{"mov rdx,rdi; xor edi,edi; div rcx", "4889fa 31ff 48f7f1", Place{}},
		{"a call clobbers", "e800000000", Place{}},
		{"mov rbx,rdi; call", "4889fb e800000000", Place{Reg: rbx}},
		{"push rdi; call", "57 e800000000", Place{Reg: rsp, InMemory: true}},
		{"push rdi; mov rsi,rsp; call may change the slot", "57 4889e6 e800000000", Place{}},
		{"push rdi; mov byte [rsp+7],0; xor edi,edi", "57 c644240700 31ff", Place{}},
		{"push rdi; push 0; movups [rsp],xmm0; xor edi,edi", "57 6a00 0f110424 31ff", Place{}},
		{"a call overwrites the red zone", "48897c24f8 e800000000", Place{}},
		{"one path clobbers", "7402 31ff", Place{}},
		{"both paths copy", "7405 4889fb eb03 4889fb 31ff", Place{Reg: rbx}},
		{"a loop advances it", "4883c701 75fa", Place{}},
		{"a loop clobbers it late", "4889fb 31ff 75f9", Place{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			code := assemble(t, c.code+"c3")
			f, err := NewProgram(elf.EM_X86_64, code).Analyze(&amd64.C, base, 0)
			require.NoError(t, err)
			place, found := f.Locate(f.At(base+uint64(len(code))-1), f.Param(0))
			require.Equal(t, c.want, place)
			require.Equal(t, c.want.Reg != 0, found)
		})
	}
}

func TestWhatTheKernelEmulatesOnAMD64(t *testing.T) {
	for code, want := range map[string]bool{
		"55": true, "4157": true, "90": true, "7400": true, "0f8400000000": true, "eb00": true, "e800000000": true, "67e800000000": true,
		"c3": false, "ffd0": false, "ff2500000000": false, "e300": false, "6a50": false, "ff7050": false, "5d": false, "0f1f4000": false, "f30f1efa": false,
	} {
		in, ok := decodeAMD64(assemble(t, code), base)
		require.True(t, ok, code)
		require.Equal(t, want, in.Emulated, code)
	}
}

// Random bytes seldom reach the decoder's vector paths, or end inside an instruction.
func TestAMD64DecoderSurvivesPrefixesAndTruncation(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, prefix := range []string{"", "0f", "0f38", "0f3a", "66", "48", "c4", "c4e2", "c5", "62", "62f1", "8f", "f3", "66666666666666666666666666"} {
		for range 15_000 {
			code := assemble(t, prefix)
			for range random.IntN(9) {
				code = append(code, byte(random.Uint32()))
			}
			if in, ok := decodeAMD64(code, base); ok && in.Len > len(code) {
				t.Fatalf("%x is decoded as %d bytes", code, in.Len)
			}
		}
	}
}

func TestLongFunctionsAreRefused(t *testing.T) {
	_, err := NewProgram(elf.EM_X86_64, memory(bytes.Repeat([]byte{0x90}, 1<<20))).Analyze(&amd64.C, base, 0)
	require.ErrorIs(t, err, ErrTooLong)
}

func FuzzAnalyze(f *testing.F) {
	f.Add([]byte("\x55\x48\x89\xe5\x74\x02\xff\xe0\xe8\x00\x00\x00\x00\x5d\xc3"))
	f.Add([]byte("\xfd\x7b\xbf\xa9\x40\x00\x00\xb4\x01\x00\x00\x94\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_AARCH64} {
			program := NewProgram(machine, memory(code))
			for addr := range program.References(code, base, base) {
				program.Enclosing(&program.C, addr)
			}
			function, err := program.Analyze(&program.C, base, uint64(len(code)))
			if err != nil {
				continue
			}
			for _, n := range function.Nodes {
				place, _ := function.Locate(n, function.Param(0))
				require.Less(t, place.Reg, scratch)
			}
		}
	})
}
