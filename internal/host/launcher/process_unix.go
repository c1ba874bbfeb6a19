//go:build unix

package launcher

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// detach keeps a process alive when its terminal closes or gets Ctrl-C, and keeps
// from it the files that kreg has inherited. It would hold those for as long as
// it runs: the lock of `flock FILE kreg up`, or a pipe that a CI runner waits on.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// A nil entry is a descriptor that is closed in the new process.
	cmd.ExtraFiles = make([]*os.File, highestDescriptor()-syscall.Stderr)
}

func highestDescriptor() int {
	highest := syscall.Stderr
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		descriptor, _ := strconv.Atoi(entry.Name())
		highest = max(highest, descriptor)
	}
	return highest
}

func terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }
