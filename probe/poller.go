package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// poller is where the capture goroutine sleeps: until the ring wakes it, a
// watched process exits, or another goroutine posts work.
type poller struct {
	epoll, wake int
	onExit      map[int32]func() // By pidfd.
	events      [64]unix.EpollEvent

	mu     sync.Mutex
	posted []func()
	closed bool
}

func newPoller(ring int) (*poller, error) {
	p := &poller{wake: -1, onExit: map[int32]func(){}}
	var err error
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err == nil {
		p.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	}
	if err == nil {
		err = errors.Join(p.add(ring), p.add(p.wake))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create a poller: %w", err), p.Close())
	}
	return p, nil
}

func (p *poller) add(fd int) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)})
}

// watch opens a pidfd and calls onExit from wait once the process has ended.
func (p *poller) watch(pid int, onExit func()) (pidfd, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return pidfd{}, err
	}
	if err := p.add(fd); err != nil {
		return pidfd{}, errors.Join(err, unix.Close(fd))
	}
	p.onExit[int32(fd)] = onExit
	return pidfd{pid: pid, fd: fd}, nil
}

func (p *poller) unwatch(process pidfd) {
	delete(p.onExit, int32(process.fd))
	_ = unix.Close(process.fd) // A pidfd has nothing to flush.
}

// post wakes wait, and has f run by runPosted. It is safe for concurrent use.
func (p *poller) post(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.posted = append(p.posted, f)
		_, _ = unix.Write(p.wake, binary.NativeEndian.AppendUint64(nil, 1)) // The counter cannot fill.
	}
}

func (p *poller) wait(timeout time.Duration) error {
	n, err := unix.EpollWait(p.epoll, p.events[:], int((timeout + time.Millisecond - 1).Milliseconds()))
	if errors.Is(err, unix.EINTR) {
		return nil
	} else if err != nil {
		return fmt.Errorf("wait for events: %w", err)
	}
	for _, event := range p.events[:n] {
		if onExit := p.onExit[event.Fd]; onExit != nil {
			onExit()
		}
	}
	return nil
}

func (p *poller) runPosted() {
	p.mu.Lock()
	posted := p.posted
	p.posted = nil
	p.mu.Unlock()
	for _, f := range posted {
		f()
	}
}

func (p *poller) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return errors.Join(unix.Close(p.wake), unix.Close(p.epoll))
}
