//go:build unix

package launcher

import (
	"os"
	"syscall"
)

// detached keeps a process alive when its terminal closes or gets Ctrl-C.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }
