package workload

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Columns of /proc/net/tcp.
const (
	stateColumn = 3
	inodeColumn = 9
	stateListen = "0A"
)

// listens reports whether the process holds a listening TCP socket.
func (fs *procFS) listens(pid int) bool {
	listeners := slices.Concat(fs.listeners(pid, "net/tcp"), fs.listeners(pid, "net/tcp6"))
	if len(listeners) == 0 {
		return false
	}
	directory := fs.path(pid, "fd")
	descriptors, _ := os.ReadDir(directory)
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		target, _ := os.Readlink(filepath.Join(directory, fd.Name()))
		return slices.Contains(listeners, target)
	})
}

// listeners returns the listening sockets of the process's network namespace,
// spelled as descriptor links. The kernel lists them first, so the rest of a
// table that can be very long is never read.
func (fs *procFS) listeners(pid int, table string) []string {
	f, err := os.Open(fs.path(pid, table))
	if err != nil {
		return nil
	}
	defer f.Close()
	var links []string
	rows := bufio.NewScanner(f)
	rows.Scan() // The heading.
	for rows.Scan() {
		columns := strings.Fields(rows.Text())
		if len(columns) <= inodeColumn || columns[stateColumn] != stateListen {
			break
		}
		links = append(links, "socket:["+columns[inodeColumn]+"]")
	}
	return links
}
