//go:build unix

package run

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// relayedSignals leaves out those that are ignored, as under nohup, so that the
// command inherits that. The signals of job control need no relay: they go to the
// process group, and stop and continue kreg together with the command.
func relayedSignals() []os.Signal {
	all := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	return slices.DeleteFunc(all, signal.Ignored)
}

// relay passes on the signals that were sent to kreg alone. One that was sent to
// the process group, as Ctrl-C is, has reached the command already, and many
// programs take a second as an order to skip their cleanup.
//
// Go does not say whom a signal was for, so the relay keeps a `cat` in the group:
// if that still echoes, the signal has not reached it.
type relay struct {
	// probe is nil where there is no cat, and then every signal is passed on.
	probe *exec.Cmd
	in    io.Writer
	out   io.Reader
}

func newRelay() *relay {
	r := &relay{}
	r.startProbe()
	return r
}

func (r *relay) forward(received os.Signal, command *os.Process) {
	group, _ := syscall.Getpgid(command.Pid)
	delivered := r.groupWasSignalled() && group == syscall.Getpgrp()
	if !delivered {
		_ = command.Signal(received) // It fails only if the command has just ended.
	}
}

func (r *relay) groupWasSignalled() bool {
	if r.probe == nil {
		return false
	}
	ping := []byte{'\n'}
	_, _ = r.in.Write(ping) // If this fails, so does the read.
	if _, err := r.out.Read(ping); err == nil {
		return false
	}
	r.close()
	r.startProbe()
	return true
}

func (r *relay) startProbe() {
	probe := exec.Command("cat")
	in, err := probe.StdinPipe()
	if err != nil {
		return
	}
	out, err := probe.StdoutPipe()
	if err != nil {
		return
	}
	if probe.Start() == nil {
		*r = relay{probe: probe, in: in, out: out}
	}
}

func (r *relay) close() {
	if r.probe != nil {
		_ = r.probe.Process.Kill()
		_ = r.probe.Wait()
	}
	*r = relay{}
}

// Interrupt ends this process as an interrupt would. A shell goes on with its
// script or loop after Ctrl-C unless the program that it waited for died of it.
func Interrupt() {
	signal.Reset(syscall.SIGINT)
	if syscall.Kill(os.Getpid(), syscall.SIGINT) == nil {
		time.Sleep(time.Second) // The signal may go to another thread.
	}
}
