package launcher

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach keeps a process alive when its console closes or gets Ctrl-C. On Windows
// it inherits only the files that it is given.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

// terminate cuts transfers short: a process with no console takes no signals.
func terminate(p *os.Process) error { return p.Kill() }
