package cluster

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/sirupsen/logrus"
	kind "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	kindlog "sigs.k8s.io/kind/pkg/log"
)

// provider returns kind, set to use the same engine as kreg. Left to itself, it
// takes the first of several programs that it finds.
func (m *Manager) provider() (*kind.Provider, error) {
	program, option := "docker", kind.ProviderWithDocker()
	if m.Engine.Podman {
		program, option = "podman", kind.ProviderWithPodman()
	}
	if _, err := exec.LookPath(program); err != nil {
		return nil, fmt.Errorf("kind runs the %s program, which is not on PATH: install it", program)
	}
	return kind.NewProvider(option, kind.ProviderWithLogger(kindLogger{m.Log})), nil
}

// kindError adds the output of a failed program, which kind's errors hold but
// do not show.
func kindError(err error) error {
	const keep = 20
	run := kindexec.RunErrorForError(err)
	if run == nil {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(run.Output)), "\n")
	return fmt.Errorf("%w\n%s", err, strings.Join(lines[max(0, len(lines)-keep):], "\n"))
}

// kindLogger shows kind's progress as kreg's.
type kindLogger struct{ logrus.FieldLogger }

func (l kindLogger) Warn(message string)  { l.FieldLogger.Warn(strings.TrimSpace(message)) }
func (l kindLogger) Error(message string) { l.FieldLogger.Error(strings.TrimSpace(message)) }

func (l kindLogger) V(level kindlog.Level) kindlog.InfoLogger {
	switch level {
	case 0:
		return kindLines(l.Info)
	case 1:
		return kindLines(l.Debug)
	}
	return kindlog.NoopInfoLogger{}
}

type kindLines func(args ...any)

func (l kindLines) Enabled() bool                    { return true }
func (l kindLines) Info(message string)              { l(strings.TrimRight(message, "\n")) }
func (l kindLines) Infof(format string, args ...any) { l.Info(fmt.Sprintf(format, args...)) }
