package probe

import (
	"errors"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// descriptorSearchRadius bounds the search for a socket around the kernel's hint.
const descriptorSearchRadius = 2048

var errSocketNotFound = errors.New("the process no longer has the socket")

// pidfd is a handle on one process, whatever becomes of its PID.
type pidfd struct {
	pid, fd int
}

// withSocket calls f with a copy of the process's descriptor, if it is a socket.
// Other files are not copied, because closing one can block.
func (p pidfd) withSocket(fd int, f func(copied int, cookie uint64)) {
	if fd < 0 || !strings.HasPrefix(descriptorTarget(p.pid, fd), "socket:") {
		return
	}
	copied, err := unix.PidfdGetfd(p.fd, fd, 0)
	if err != nil {
		return
	}
	defer unix.Close(copied)
	if cookie, err := unix.GetsockoptUint64(copied, unix.SOL_SOCKET, unix.SO_COOKIE); err == nil {
		f(copied, cookie)
	}
}

// findSocket calls f with a copy of the socket that has the cookie. It looks
// outwards from *fd, and leaves there the descriptor that it found.
func (p pidfd) findSocket(fd *int, cookie uint64, f func(copied int) error) error {
	found, err := false, errSocketNotFound
	for step := 0; step <= 2*descriptorSearchRadius && !found; step++ {
		candidate := *fd + step/2
		if step%2 == 1 {
			candidate = *fd - step/2 - 1
		}
		p.withSocket(candidate, func(copied int, its uint64) {
			if its == cookie {
				found, *fd, err = true, candidate, f(copied)
			}
		})
	}
	return err
}

// tcpSocket is a listening or connected TCP socket of a process.
type tcpSocket struct {
	fd        int
	cookie    uint64
	listening bool
	localPort uint16
	remote    netip.AddrPort // Invalid while it is connecting.
}

func (p pidfd) tcpSockets() []tcpSocket {
	var sockets []tcpSocket
	for _, fd := range numberedEntries(procPath(p.pid, "fd")) {
		p.withSocket(fd, func(copied int, cookie uint64) {
			info, err := unix.GetsockoptTCPInfo(copied, unix.IPPROTO_TCP, unix.TCP_INFO)
			if err != nil || info.State == unix.BPF_TCP_CLOSE {
				return
			}
			sockets = append(sockets, tcpSocket{
				fd:        fd,
				cookie:    cookie,
				listening: info.State == unix.BPF_TCP_LISTEN,
				localPort: addrPort(unix.Getsockname(copied)).Port(),
				remote:    addrPort(unix.Getpeername(copied)),
			})
		})
	}
	return sockets
}

func addrPort(address unix.Sockaddr, _ error) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
