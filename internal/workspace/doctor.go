package workspace

import (
	"context"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster/doctor"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
)

// Doctor checks the daemon and the project's clusters as they are: unless it is
// to fix them, it starts nothing and hands nothing over.
func (w *Workspace) Doctor(ctx context.Context, options doctor.Options) (doctor.Report, error) {
	c, err := w.client()
	if err != nil {
		return doctor.Report{}, err
	}
	// The probe's tag is used once, so no node has to forget it.
	c = c.With(client.Session{Project: c.Project(), Warn: w.warnOnce})
	d := doctor.Doctor{Options: options, Clusters: w.clusters(ctx, c), Project: doctorsProject{w, c}}
	d.Misses = func(ctx context.Context) ([]report.Miss, error) {
		pulls, err := c.Pulls(ctx)
		return w.misses(ctx, c, pulls), err
	}
	_, d.EngineErr = w.engine(ctx)
	if !w.external() {
		d.Daemon, err = w.launcher()
		if err != nil {
			return doctor.Report{}, err
		}
	}
	return d.Run(ctx)
}

// doctorsProject is a workspace as the doctor sees it.
type doctorsProject struct {
	workspace *Workspace
	client    *client.Client
}

func (p doctorsProject) Pins() (api.Pins, error) {
	found, err := p.workspace.project()
	if err != nil {
		return api.Pins{}, err
	}
	if !found.Found {
		return api.Pins{}, nil
	}
	lock, err := p.workspace.lockFile()
	if err != nil {
		return api.Pins{}, err
	}
	return lock.Pins(found.Dir), nil
}

func (p doctorsProject) Missing(ctx context.Context) ([]string, error) {
	return p.workspace.missingPins(ctx, p.client)
}

func (p doctorsProject) HandOver(ctx context.Context) error {
	_, err := p.workspace.activeRegistry(ctx)
	return err
}

func (p doctorsProject) Attach(ctx context.Context, cluster string) error {
	_, err := p.workspace.AttachCluster(ctx, cluster)
	return err
}
