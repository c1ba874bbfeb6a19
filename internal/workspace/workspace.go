// Package workspace is the centre of kreg. A [Workspace] is a project and the
// daemon that serves it; a command or a test opens one and calls one method.
//
// It alone starts the daemon, hands it the project's pins and settings, and
// tells nodes about a tag that moved. It sequences the jobs of the packages
// below it, and holds none of their logic.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/base/progress"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/workspace/journal"
)

// Options say which project and which daemon. The zero value is the project
// around the working directory, and the daemon on its port.
type Options struct {
	// Dir is the project's folder.
	Dir string
	// Port outranks that of kreg.yaml.
	Port int
	// Registry is the HOST:PORT of a daemon that something else runs.
	Registry string
	// NodeAddress is the HOST:PORT at which nodes find the daemon, if kreg cannot tell.
	NodeAddress string
	// Pods says whether CreateCluster and AttachCluster wire pods too. With nil, a cluster stays as it is.
	Pods *bool
	// State replaces the user's state folder.
	State statedir.Dir
	// Guest leaves a daemon that runs as it is, whichever kreg it runs.
	Guest bool
	// Kind replaces kind, for a test.
	Kind cluster.Kind

	// Stdin is read where a source is named "-".
	Stdin io.Reader
	// Log receives progress and warnings.
	Log *logrus.Logger
	// Progress, if set, shows transfers.
	Progress io.Writer
}

// Workspace is a project and the daemon that serves it. It reads, starts and
// connects to nothing until a method needs it, and is safe for concurrent use.
type Workspace struct {
	options Options
	log     *logrus.Logger

	// enclosing is the `kreg run` that this process is part of, if any.
	enclosing run.Enclosing

	project func() (*project.Project, error)
	journal *journal.Journal
	// warned holds the daemon's warnings so far, as it repeats them for each tag.
	warned sync.Map

	engineOnce sync.Once
	engineConn *engine.Engine
	engineErr  error

	// downloads is the run of what kreg itself fetches.
	downloads     *run.Session
	downloadsOnce sync.Once
	downloadsErr  error

	// mu guards session, and is held while the daemon is started or handed a project.
	mu sync.Mutex
	// session is set once the daemon is known to run.
	session *session
	// runEngines are the connections of runs, which mu guards too.
	runEngines []*engine.Engine
}

// session is the daemon as this workspace has left it.
type session struct {
	// client names the project whose pins, settings and record apply.
	client *client.Client
	// active says that the requests that name no project get this one too.
	active bool
}

// Open returns a workspace, which the caller closes.
func Open(options Options) *Workspace {
	w := &Workspace{options: options, log: options.Log, enclosing: run.FindEnclosing()}
	if w.log == nil {
		w.log = logrus.New()
		w.log.SetOutput(io.Discard)
	}
	w.project = sync.OnceValues(w.loadProject)
	w.journal = journal.New(sync.OnceValues(w.journalDir))
	return w
}

// Close finishes what the methods began, whether or not they failed: it tells the
// nodes of every tag that moved. If it cannot, the next workspace does.
func (w *Workspace) Close(ctx context.Context) error {
	downloadsErr := w.endDownloads(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	if w.session != nil {
		err = w.updateNodes(ctx, w.session.client)
	}
	w.journal.Close()
	if w.engineConn != nil {
		w.engineConn.Close()
	}
	for _, e := range w.runEngines {
		e.Close()
	}
	return errors.Join(downloadsErr, err)
}

// Project returns the project. Outside any, it is an empty one in the working directory.
func (w *Workspace) Project() (*project.Project, error) { return w.project() }

func (w *Workspace) loadProject() (*project.Project, error) {
	if w.options.Dir != "" {
		return project.Load(w.options.Dir, os.LookupEnv)
	}
	p, err := project.Find(".", os.LookupEnv)
	if err != nil {
		return nil, err
	}
	// A suite may well run kreg from a temporary folder.
	if !p.Found && w.enclosing.Project != "" {
		return project.Load(w.enclosing.Project, os.LookupEnv)
	}
	return p, nil
}

// lockFile reads the project's kreg.lock, which is empty if there is none.
func (w *Workspace) lockFile() (*lockfile.File, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	return lockfile.Read(p.LockPath())
}

// engine returns the container engine, which Close disconnects from.
func (w *Workspace) engine(ctx context.Context) (*engine.Engine, error) {
	w.engineOnce.Do(func() { w.engineConn, w.engineErr = engine.Connect(ctx) })
	return w.engineConn, w.engineErr
}

func (w *Workspace) stateDir() (statedir.Dir, error) {
	if w.options.State != "" {
		return w.options.State, nil
	}
	return statedir.Default()
}

// progress returns a display for transfers, which the caller closes.
func (w *Workspace) progress() *progress.Display {
	if w.options.Progress == nil {
		return nil
	}
	return progress.New(w.options.Progress)
}

// UsageError blames the options or the arguments, rather than what they led to.
type UsageError struct{ error }

// UsageErrorf returns a [UsageError].
func UsageErrorf(format string, args ...any) error {
	return UsageError{fmt.Errorf(format, args...)}
}
