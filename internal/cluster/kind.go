package cluster

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	kindlog "sigs.k8s.io/kind/pkg/log"
)

// Kind is what a [Manager] needs of kind. An empty kubeconfig is the user's.
type Kind interface {
	// Create deletes nothing when it fails.
	Create(config *v1alpha4.Cluster, kubeconfig string, wait time.Duration) error
	Delete(name, kubeconfig string) error
	ExportKubeconfig(name, kubeconfig string) error
}

// kind returns kind, set to use the same engine as kreg. Left to itself, it takes
// the first of several programs that it finds.
func (m *Manager) kind() (Kind, error) {
	if m.Kind != nil {
		return m.Kind, nil
	}
	program := m.Engine.Program()
	if _, err := exec.LookPath(program); err != nil {
		return nil, fmt.Errorf("kind runs the %s program, which is not on PATH: install it", program)
	}
	withEngine := kindcluster.ProviderWithDocker()
	if m.Engine.Podman {
		withEngine = kindcluster.ProviderWithPodman()
	}
	withLogger := kindcluster.ProviderWithLogger(kindLogger{m.Log})
	return kindLibrary{kindcluster.NewProvider(withEngine, withLogger)}, nil
}

// kindLibrary is the kind that is linked into kreg.
type kindLibrary struct{ provider *kindcluster.Provider }

func (k kindLibrary) Create(config *v1alpha4.Cluster, kubeconfig string, wait time.Duration) error {
	return kindError(k.provider.Create(config.Name,
		kindcluster.CreateWithV1Alpha4Config(config),
		kindcluster.CreateWithKubeconfigPath(kubeconfig),
		kindcluster.CreateWithWaitForReady(wait),
		// kind cleans up by name, so the loser of a race would delete the winner's nodes.
		kindcluster.CreateWithRetain(true),
	))
}

func (k kindLibrary) Delete(name, kubeconfig string) error {
	return kindError(k.provider.Delete(name, kubeconfig))
}

func (k kindLibrary) ExportKubeconfig(name, kubeconfig string) error {
	return kindError(k.provider.ExportKubeConfig(name, kubeconfig, false))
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
	last := lines[max(0, len(lines)-keep):]
	return fmt.Errorf("%w\n%s", err, strings.Join(last, "\n"))
}

// nameTaken reports whether kind failed because the cluster, or one of its
// containers, was there already. Neither kind nor an engine's program tells that
// by anything but its words.
func nameTaken(err error) bool {
	text := err.Error()
	if strings.Contains(text, "node(s) already exist") {
		return true
	}
	return strings.Contains(text, "container name") && strings.Contains(text, "is already in use")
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
