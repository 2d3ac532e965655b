package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Cgroup is a cgroup that a test created.
type Cgroup struct {
	Path string
	dir  *os.File
}

// NewCgroup creates a cgroup. When the test ends, what runs in it is killed.
func NewCgroup(t testing.TB) *Cgroup {
	t.Helper()
	RequireRoot(t)
	root := "/sys/fs/cgroup"
	if _, err := os.Stat(root + "/unified"); err == nil {
		root += "/unified"
	}
	path, err := os.MkdirTemp(root, "agentopsd-test-")
	require.NoError(t, err)
	dir, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, dir.Close())
		require.NoError(t, os.WriteFile(filepath.Join(path, "cgroup.kill"), []byte("1"), 0))
		Eventually(t, "the cgroup to empty", func() bool { return os.Remove(path) == nil })
	})
	return &Cgroup{path, dir}
}

// Enter makes a command start inside the cgroup, and returns it.
func (c *Cgroup) Enter(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(c.dir.Fd())}
	return cmd
}
