package workspace

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/net/http/httpproxy"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/hermetic/run"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

// Run runs a command through the gateway, and logs what it fetched. A command that
// fails gives a [run.ExitError], unless something was refused, which is the error.
func (w *Workspace) Run(ctx context.Context, command run.Command, offline bool) error {
	// A mistyped command should not start a daemon.
	if err := command.Check(); err != nil {
		return err
	}
	session, err := w.StartRun(ctx, offline)
	if err != nil {
		return err
	}
	defer session.Close()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	commandErr := command.Run(session.Environ())

	summary, err := w.Summarize(context.WithoutCancel(ctx), session)
	if err != nil && session.Offline() {
		return err
	}
	if err != nil {
		w.log.Warn(err)
		return commandErr
	}
	w.log.Infof("kreg: %s", summary)
	if exit, failed := errors.AsType[*run.ExitError](commandErr); failed && exit.Interrupted {
		return commandErr
	}
	w.logHints(ctx, summary.Pulls)
	if err := summary.Refusal(); err != nil {
		return err
	}
	if summary.Incomplete && session.Offline() {
		return errors.New("the run asked for more than kreg can record, so something may have been refused: split it")
	}
	return commandErr
}

// StartRun begins a run of the project, which the caller closes.
func (w *Workspace) StartRun(ctx context.Context, offline bool) (*run.Session, error) {
	if err := w.launchForRun(ctx); err != nil {
		return nil, err
	}
	if _, err := w.activeRegistry(ctx); err != nil {
		return nil, err
	}
	w.mu.Lock()
	err := w.leaveBorrowedProject(ctx)
	c := w.session.client
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	e, err := w.runEngine(ctx)
	if err != nil && offline {
		return nil, fmt.Errorf("an offline run must cover Docker commands, so restart the engine or stop it: %w", err)
	}
	if err != nil {
		w.log.Warnf("Docker commands and new clusters are not covered: %v", err)
	}
	session, err := w.startRun(ctx, c, e, api.NewRun{Offline: offline})
	if err != nil || e == nil {
		return session, err
	}
	if err := w.startFront(ctx, c, e, session); err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

// Summarize returns what a run has fetched, against kreg.lock as it is now.
func (w *Workspace) Summarize(ctx context.Context, session *run.Session) (run.Summary, error) {
	pins, err := w.currentPins()
	if err != nil {
		w.log.Warnf("nothing counts as locked: %v", err)
	}
	return session.Summarize(ctx, pins)
}

func (w *Workspace) currentPins() (api.Handover, error) {
	p, err := w.loadProject()
	if err != nil {
		return api.Handover{}, err
	}
	return newHandover(p)
}

// launchForRun covers the cases in which a daemon that merely answers will not do.
func (w *Workspace) launchForRun(ctx context.Context) error {
	// A fault in the files should not start a daemon.
	if _, err := w.lockFile(); err != nil {
		return err
	}
	if w.options.Guest && !w.external() {
		return w.launchAsGuest(ctx)
	}
	// A daemon that was started without the user's proxy gets it as `kreg up` gives
	// it: by a restart, which would end an enclosing run.
	proxy := httpproxy.FromEnvironment()
	hasProxy := proxy.HTTPProxy != "" || proxy.HTTPSProxy != ""
	if !hasProxy || w.enclosing.ID != "" {
		return nil
	}
	_, err := w.launch(ctx, launcher.Options{})
	return err
}

// launchAsGuest starts only a container, since a guest's own program is not kreg.
func (w *Workspace) launchAsGuest(ctx context.Context) error {
	c, err := w.client()
	if err != nil {
		return err
	}
	if launcher.Ping(ctx, c) == nil {
		return nil
	}
	if _, err := w.engine(ctx); err != nil {
		return fmt.Errorf("no registry runs at %s, and %w: start one with `kreg up`", c.Home().Host(), err)
	}
	_, err = w.launch(ctx, launcher.Options{ForCluster: true})
	return err
}

// startRun takes a nil engine for none.
func (w *Workspace) startRun(
	ctx context.Context, c *client.Client, e *engine.Engine, request api.NewRun,
) (*run.Session, error) {
	p, err := w.project()
	if err != nil {
		return nil, err
	}
	routes, err := egress.Routes(api.Settings{}, p, nil)
	if err != nil {
		return nil, err
	}
	state, err := w.stateDir()
	if err != nil {
		return nil, err
	}
	options := run.Options{
		NewRun:    request,
		Enclosing: w.enclosing,
		State:     state,
		Unproxied: run.APIServers(),
		CAs:       routes.CAs,
		Variables: w.daemonVariables(),
	}
	if p.Found {
		options.Project = p.Dir
	}
	if e != nil {
		options.Unproxied = append(options.Unproxied, run.EngineAddresses(ctx, e)...)
	}
	return run.Start(ctx, c, options)
}

// runEngine returns nil if there is no engine, and an error if one is too slow to answer.
// It has a connection of its own, since the workspace's keeps its first error.
func (w *Workspace) runEngine(ctx context.Context) (*engine.Engine, error) {
	e, err := engine.Connect(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	if err != nil {
		w.log.Debug(err)
		return nil, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runEngines = append(w.runEngines, e)
	return e, nil
}

// daemonVariables lead a kreg inside a run to the daemon that the options chose.
func (w *Workspace) daemonVariables() map[string]string {
	variables := map[string]string{}
	if w.external() {
		variables["KREG_REGISTRY"] = w.options.Registry
	}
	if w.options.Port != 0 {
		variables["KREG_HOST_PORT"] = strconv.Itoa(w.options.Port)
	}
	return variables
}
