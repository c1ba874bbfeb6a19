package run

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// The exit codes by which a shell says that a command did not run, or was killed.
const (
	codeNotExecutable = 126
	codeNotFound      = 127
	codeSignalBase    = 128
)

// Command is a program to run in the foreground. It inherits the streams that
// are files, and with them the terminal.
type Command struct {
	// Args starts with the program's name.
	Args   []string
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
}

// ExitError says that a command failed, with the exit code that a shell would give.
type ExitError struct {
	Code int
	// Cause is why the command could not start, and nil if it ran.
	Cause error
	// Interrupted says that an interrupt killed the command; see [Interrupt].
	Interrupted bool
}

func (e *ExitError) Error() string {
	if e.Cause != nil {
		return e.Cause.Error()
	}
	return fmt.Sprintf("the command exited with %d", e.Code)
}

// Check returns an [ExitError] if there is no such program.
func (c Command) Check() error {
	if _, err := exec.LookPath(c.Args[0]); err != nil && !errors.Is(err, exec.ErrDot) {
		return c.startError(err)
	}
	return nil
}

// Run waits for the command, and returns an [ExitError] if that fails. It takes
// over the process's signals, which from then on are the command's to act on.
func (c Command) Run(env []string) error {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // The user's shell honours a relative entry in PATH too.
	}
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin = c.Stdin
	cmd.Stdout = c.Stdout
	cmd.Stderr = c.Stderr

	relay := newRelay()
	defer relay.close()
	signals := takeSignals()
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return c.startError(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	for {
		select {
		case received := <-signals:
			relay.forward(received, cmd.Process)
		case err := <-exited:
			return exitError(err)
		}
	}
}

// takeSignals ends what main does on a signal, since a command may well survive one.
func takeSignals() chan os.Signal {
	relayed := relayedSignals()
	signals := make(chan os.Signal, 2*len(relayed))
	signal.Reset(relayed...)
	signal.Notify(signals, relayed...)
	return signals
}

func (c Command) startError(err error) error {
	name := c.Args[0]
	if errors.Is(err, exec.ErrNotFound) {
		return &ExitError{Code: codeNotFound, Cause: fmt.Errorf("there is no program %q on PATH: "+
			"give it and its arguments as separate words, and a shell's line as `sh -c LINE`", name)}
	}
	code := codeNotExecutable
	if errors.Is(err, fs.ErrNotExist) {
		code = codeNotFound
	}
	return &ExitError{Code: code, Cause: fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))}
}

func exitError(waitErr error) error {
	failed, isExit := errors.AsType[*exec.ExitError](waitErr)
	if !isExit {
		return waitErr
	}
	status, _ := failed.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return &ExitError{Code: codeSignalBase + int(status.Signal()), Interrupted: status.Signal() == syscall.SIGINT}
	}
	return &ExitError{Code: failed.ExitCode()}
}
