package sites

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStdioOfSystemLibc(t *testing.T) {
	plan, err := FindStdio(openFile(t, system(t, "libc.so.6")))
	require.NoError(t, err)
	for _, role := range []Role{Read, Wrote, WroteVector} {
		require.NotEmpty(t, withRole(plan, role))
	}
	for _, site := range plan.Sites {
		require.Equal(t, Operand{Reg: rdi, Int32: true}, site.Conn)
		require.Equal(t, Operand{Reg: rsi}, site.Buf)
	}
}

func TestOtherLibrariesHaveNoStdio(t *testing.T) {
	plan, err := FindStdio(openFile(t, system(t, "libssl.so.3")))
	require.NoError(t, err)
	require.Empty(t, plan.Sites)
}
