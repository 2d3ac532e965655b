package flow

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/arch/arm64/arm64asm"
)

var (
	generalRegister = regexp.MustCompile(`^(?:[WX](\d+)|W?SP)$`)
	plainAddress    = regexp.MustCompile(`^\[(\w+)(?:,#(-?\d+))?\](!|,#-?\d+)?$`)
	onlyReads       = regexp.MustCompile(`^(ST(L?R[BH]?|UR[BH]?|TR[BH]?|N?P)|C?CM[PN]|TST|[CT]BN?Z|BL?R|RET)$`)
	loadOrStore     = regexp.MustCompile(`^(LD|ST)(U?R|P)$`)
)

func parseRegister(name string) Reg {
	match := generalRegister.FindStringSubmatch(name)
	if match == nil {
		return 0
	}
	if n, err := strconv.Atoi(match[1]); err == nil {
		return x0 + Reg(n)
	}
	return sp
}

func writes(in Inst, r Reg) bool {
	return slices.ContainsFunc(in.Effects, func(e Effect) bool { return e.Op != Store && e.Dst == r })
}

// A write that goes unnoticed would make a proof wrong, so random instructions
// are compared with what arm64asm makes of them.
func TestARM64AgreesWithAnotherDecoder(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(3, 4)), 0
	for range 150_000 {
		code := memory(binary.LittleEndian.AppendUint32(nil, random.Uint32()))
		theirs, err := arm64asm.Decode(code)
		ours, _ := decodeARM64(code, base)
		if err != nil || theirs.Args[0] == nil || ours.Kind == Trap {
			continue
		}
		compared++
		if problem := disagreement(ours, theirs); problem != "" {
			t.Fatalf("%v: %s: %+v", theirs, problem, ours)
		}
	}
	require.Greater(t, compared, 40_000)
}

func disagreement(ours Inst, theirs arm64asm.Inst) string {
	op := theirs.Op.String()
	for i, arg := range theirs.Args {
		if arg == nil {
			break
		}
		isDestination := i == 0 && !onlyReads.MatchString(op) || i == 1 && strings.HasPrefix(op, "LD")
		if r := parseRegister(arg.String()); r != 0 && isDestination && !writes(ours, r) {
			return fmt.Sprint("no write of ", arg)
		}
		if rel, ok := arg.(arm64asm.PCRel); ok && ours.Kind != Plain && ours.Target != base+uint64(rel) {
			return "another target"
		}
		address := plainAddress.FindStringSubmatch(arg.String())
		if address == nil {
			continue
		}
		if address[3] != "" && !writes(ours, parseRegister(address[1])) {
			return "no write-back"
		}
		offset, _ := strconv.ParseInt(address[2], 10, 64)
		if loadOrStore.MatchString(op) && !slices.ContainsFunc(ours.Effects, func(e Effect) bool {
			return e.Imm == offset && (e.Op == Load && e.Src == parseRegister(address[1]) || e.Op == Store && e.Dst == parseRegister(address[1]))
		}) {
			return "another address"
		}
	}
	return ""
}
