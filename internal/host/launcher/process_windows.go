package launcher

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a process alive when its console closes or gets Ctrl-C.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

// terminate cuts transfers short: a process with no console takes no signals.
func terminate(p *os.Process) error { return p.Kill() }
