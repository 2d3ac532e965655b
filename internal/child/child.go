// Package child runs the command of `agentopsd run` as a shell would have.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The exit statuses that shells use.
const (
	cannotExecute = 126
	notFound      = 127
	signalled     = 128
)

// Child is a running command. It shares this process's descriptors, terminal
// and process group, and does not depend on this process staying alive.
type Child struct {
	cmd     *exec.Cmd
	signals chan os.Signal
}

// StartError says why a command did not start.
type StartError struct {
	Status int // What a shell would exit with.
	error
}

// Start runs argv inside a cgroup from its first instruction, as the user who
// called sudo if there is one. The given signals are the child's from then on,
// and so cannot cut short what this process does after the child has exited.
func Start(argv, env []string, cgroupFD int, signals ...os.Signal) (*Child, error) {
	credential, env, err := caller(env)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // PATH asks for it, and a shell would comply.
	}
	cmd.Env = env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential, UseCgroupFD: true, CgroupFD: cgroupFD}

	// A signal that is ignored, as under nohup, is inherited only while it has no handler.
	c := &Child{cmd: cmd, signals: make(chan os.Signal, len(signals))}
	signal.Notify(c.signals, slices.DeleteFunc(slices.Clone(signals), signal.Ignored)...)
	if err := cmd.Start(); err != nil {
		signal.Stop(c.signals)
		status := cannotExecute
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = notFound
		}
		return nil, &StartError{status, fmt.Errorf("cannot run %s: %w", argv[0], errors.Unwrap(err))}
	}
	signal.Notify(c.signals, signals...)
	return c, nil
}

// Wait passes signals on until the child exits, and returns its status as a
// shell reports it. Descendants that outlive it are left alone.
func (c *Child) Wait() (int, error) {
	exited := make(chan error)
	go func() { exited <- c.cmd.Wait() }()
	for {
		select {
		case received := <-c.signals:
			if !fromKeyboard(received) {
				_ = c.cmd.Process.Signal(received) // Fails only if it has just exited.
			}
		case err := <-exited:
			if c.cmd.ProcessState == nil {
				return 0, err
			}
			status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return signalled + int(status.Signal()), nil
			}
			return status.ExitStatus(), nil
		}
	}
}

// fromKeyboard reports whether the terminal will have sent the signal to the
// whole process group. Many programs abort at a second Ctrl-C.
func fromKeyboard(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) == unix.Getpgrp()
}
