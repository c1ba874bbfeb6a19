package workspace

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/host/egress"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/workspace/journal"
)

// offlineGracePeriod is how long downloads get to finish before going offline ends them.
const offlineGracePeriod = time.Minute

// UpOptions say how the daemon runs. What is left out keeps its last value.
type UpOptions struct {
	Runtime launcher.Runtime
	DataDir string
	// Listen is the IP address to publish the port on.
	Listen string
	// Offline, if set, says whether the daemon may open connections.
	Offline *bool
	// Upstreams are URLs by host, for every project. An empty one ends an override.
	Upstreams map[string]string
	// Reset forgets the stored settings first.
	Reset bool
	// Takeover gives every attached cluster to this project.
	Takeover bool
}

// Up starts the daemon or changes its settings, renews the project's logins, and
// brings the attached clusters up to date.
func (w *Workspace) Up(ctx context.Context, options UpOptions) (Status, error) {
	launchOptions, err := w.checkUp(options)
	if err != nil {
		return Status{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	info, err := w.launch(ctx, launchOptions)
	if err != nil {
		return Status{}, err
	}
	c, err := w.client()
	if err != nil {
		return Status{}, err
	}
	if options.Offline != nil && *options.Offline {
		if err := w.finishDownloads(ctx, c); err != nil {
			return Status{}, err
		}
	}

	w.note([]journal.Entry{{Project: journal.AllProjects, Rewire: true}})
	if err := w.changeSettings(ctx, c, options, info.Runtime); err != nil {
		return Status{}, err
	}
	if err := w.handOver(ctx, c, keepLogins); err != nil {
		return Status{}, err
	}
	if options.Takeover {
		if err := w.takeOverClusters(ctx); err != nil {
			return Status{}, err
		}
	}
	if err := w.updateNodes(ctx, w.session.client); err != nil {
		return Status{}, err
	}
	return w.statusAfterUp(ctx, w.session.client, info)
}

// statusAfterUp also looks for what the user may not expect of the daemon.
func (w *Workspace) statusAfterUp(ctx context.Context, c *client.Client, info launcher.Info) (Status, error) {
	status, err := w.status(ctx, c, info)
	if err != nil {
		return Status{}, err
	}
	if status.Listen != "" && !net.ParseIP(status.Listen).IsLoopback() {
		w.log.Warnf("the registry listens on %s and has no login: "+
			"anyone who reaches that address can read and change its images and settings", status.Listen)
	}
	w.mentionStandIns(status.StandIns)
	if status.Offline {
		status.Missing, err = w.missingPins(ctx, c)
	}
	return status, err
}

// checkUp finds what is wrong with the options and the files before anything starts.
func (w *Workspace) checkUp(options UpOptions) (launcher.Options, error) {
	if w.external() && (options.Runtime != "" || options.DataDir != "" || options.Listen != "") {
		return launcher.Options{}, UsageErrorf(
			"something else runs the registry that --registry names, so --runtime, --data-dir and --listen do not apply")
	}
	p, err := w.project()
	if err != nil {
		return launcher.Options{}, err
	}
	if _, err := w.lockFile(); err != nil {
		return launcher.Options{}, err
	}
	routes, err := egress.Routes(api.Settings{}, p, options.Upstreams)
	if err != nil {
		return launcher.Options{}, err
	}
	return launcher.Options{
		Runtime: options.Runtime,
		DataDir: options.DataDir,
		Listen:  options.Listen,
		Reset:   options.Reset,
		Check:   func(runtime launcher.Runtime) error { return launcher.CheckReachable(routes, runtime) },
	}, nil
}

func (w *Workspace) finishDownloads(ctx context.Context, c *client.Client) error {
	grace, cancel := context.WithTimeout(ctx, offlineGracePeriod)
	defer cancel()
	err := c.AwaitFills(grace, func() { w.log.Info("Waiting for downloads in progress") })
	if err != nil && ctx.Err() == nil && grace.Err() != nil {
		w.log.Warn("going offline ends downloads that are still in progress")
		return nil
	}
	return err
}

// changeSettings lays kreg.yaml, and then the options, over the stored settings.
func (w *Workspace) changeSettings(
	ctx context.Context, c *client.Client, options UpOptions, runtime launcher.Runtime,
) error {
	p, err := w.project()
	if err != nil {
		return err
	}
	state, err := w.stateDir()
	if err != nil {
		return err
	}
	// Two runs that each change one setting must not undo each other.
	unlock, err := state.Lock(ctx, fmt.Sprint("settings-", c.Home().Port))
	if err != nil {
		return err
	}
	defer unlock()

	var stored api.Settings
	if !options.Reset {
		stored, err = c.Settings(ctx)
		if err != nil {
			return err
		}
	}
	settings, err := egress.Settings(ctx, stored, p, options.Upstreams, w.log)
	if err != nil {
		return err
	}
	if options.Offline != nil {
		settings.Offline = *options.Offline
	}
	if err := launcher.CheckReachable(settings, runtime); err != nil {
		return err
	}
	return c.SetSettings(ctx, settings)
}

// takeOverClusters gives all attached clusters to the workspace's project, or
// outside any to none.
func (w *Workspace) takeOverClusters(ctx context.Context) error {
	if err := w.leaveBorrowedProject(ctx); err != nil {
		return err
	}
	c := w.session.client
	clusters, err := w.attached(ctx, c)
	if err != nil {
		return err
	}
	return w.assign(ctx, c, clusters, c.Project())
}

// leaveBorrowedProject makes a session outside any project that of none, so that
// what it wires gets no other project's pins.
func (w *Workspace) leaveBorrowedProject(ctx context.Context) error {
	p, err := w.project()
	if err != nil {
		return err
	}
	c := w.session.client
	if p.Found || c.Project() == p.Dir {
		return nil
	}
	known, err := w.handoverStatus(ctx, c)
	if err != nil {
		return err
	}
	clusters, err := w.attached(ctx, c)
	if err != nil {
		return err
	}
	if err := w.assign(ctx, c, ownedBy(clusters, ""), known.Last); err != nil {
		return err
	}
	w.session.client = w.inProject(c, api.NoProject)
	return w.session.client.HandOver(ctx, api.Handover{Project: api.NoProject})
}
