package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/host/launcher"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/workspace/journal"
)

// clusters returns the manager of the daemon's clusters, which wires them for c's
// project. Its Engine is nil if there is none to be had.
func (w *Workspace) clusters(ctx context.Context, c *client.Client) *cluster.Manager {
	e, _ := w.engine(ctx) // attached tells a missing engine from a broken one.
	return w.clustersOn(e, c)
}

func (w *Workspace) clustersOn(e *engine.Engine, c *client.Client) *cluster.Manager {
	// A user with no home has no mounted hosts either, and locking says what to do.
	state, _ := w.stateDir()
	m := &cluster.Manager{
		Engine:      e,
		Kind:        w.options.Kind,
		Registry:    c,
		State:       state,
		Log:         w.log,
		NodeAddress: w.options.NodeAddress,
	}
	if c != nil {
		m.Project = c.Project()
	}
	return m
}

// errEngine marks the failure of an engine that may have clusters.
var errEngine = errors.New("cannot tell which clusters pull through the registry")

// attached returns the clusters that pull through the daemon, of every project.
func (w *Workspace) attached(ctx context.Context, c *client.Client) ([]cluster.Cluster, error) {
	_, engineErr := w.engine(ctx)
	if engineErr == nil {
		return w.clusters(ctx, c).Attached(ctx)
	}
	if errors.Is(engineErr, engine.ErrNone) {
		return nil, nil
	}
	// No node can reach a background process.
	if info, err := w.inspect(ctx); err == nil && info.Runtime == launcher.Process {
		return nil, nil
	}
	return nil, fmt.Errorf("%w: %w", errEngine, engineErr)
}

// knownClusters is like attached, for work that need not stop for an engine that is down.
func (w *Workspace) knownClusters(ctx context.Context, c *client.Client) ([]cluster.Cluster, error) {
	clusters, err := w.attached(ctx, c)
	if errors.Is(err, errEngine) && ctx.Err() == nil {
		w.warnOnce(err.Error())
		return nil, nil
	}
	return clusters, err
}

// ownClusters returns the attached clusters of c's project.
func (w *Workspace) ownClusters(ctx context.Context, c *client.Client) ([]cluster.Cluster, error) {
	clusters, err := w.attached(ctx, c)
	return ownedBy(clusters, c.Project()), err
}

// assign gives clusters to a project. Their nodes will forget the tags that the
// old and the new project pin differently.
func (w *Workspace) assign(ctx context.Context, c *client.Client, clusters []cluster.Cluster, project string) error {
	for _, moved := range clusters {
		if err := w.noteNewOwner(ctx, c, moved.Project, project); err != nil {
			return err
		}
		if err := w.clusters(ctx, c).Assign(ctx, moved, project); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) journalDir() (string, error) {
	state, err := w.stateDir()
	if err != nil {
		return "", err
	}
	home, err := w.Home()
	if err != nil {
		return "", err
	}
	return filepath.Join(state.Instance(home.Port), "journal"), nil
}

// noteMove owes the nodes of every project the news that tags may have moved.
func (w *Workspace) noteMove(tags ...imageref.Ref) {
	w.note(forgetEntries(journal.AllProjects, tags))
}

// noteHandover owes a project's nodes its new wiring and pins.
func (w *Workspace) noteHandover(ctx context.Context, c *client.Client, handover api.Handover) error {
	before, err := c.Pins(ctx)
	if err != nil {
		return err
	}
	entries := forgetEntries(handover.Project, differingTags(before.Images, handover.Pins))
	w.note(append(entries, journal.Entry{Project: handover.Project, Rewire: true}))
	return nil
}

// noteNewOwner owes the nodes that go from one project to another the second's pins.
func (w *Workspace) noteNewOwner(ctx context.Context, c *client.Client, from, to string) error {
	if from == "" || from == to {
		return nil
	}
	before, err := w.inProject(c, from).Pins(ctx)
	if err != nil {
		return err
	}
	after, err := w.inProject(c, to).Pins(ctx)
	if err != nil {
		return err
	}
	w.note(forgetEntries(to, differingTags(before.Images, after.Images)))
	return nil
}

// note does not fail a job for a state folder that cannot be written: the entries
// are still acted on, unless the process dies first.
func (w *Workspace) note(entries []journal.Entry) {
	if err := w.journal.Add(entries...); err != nil {
		w.log.Debugf("Keeping the journal in memory: %v", err)
	}
}

func forgetEntries(project string, tags []imageref.Ref) []journal.Entry {
	var entries []journal.Entry
	for _, tag := range tags {
		if tag.Tag != "" {
			entries = append(entries, journal.Entry{Project: project, Forget: tag.WithDigest("").String()})
		}
	}
	return entries
}

// differingTags returns the names whose pin comes, moves or goes.
func differingTags(before, after []api.Pin) []imageref.Ref {
	balance := map[api.Pin]int{}
	for _, pin := range before {
		balance[pin]--
	}
	for _, pin := range after {
		balance[pin]++
	}
	var tags []imageref.Ref
	for _, pin := range slices.Concat(before, after) {
		if ref, err := imageref.FromString(pin.Name); err == nil && balance[pin] != 0 {
			tags = append(tags, ref)
		}
	}
	return tags
}

// updateNodes does what the journal owes to nodes: this workspace's entries, and
// those of commands that failed or were killed.
func (w *Workspace) updateNodes(ctx context.Context, c *client.Client) error {
	if ctx.Err() != nil {
		return nil
	}
	err := w.journal.Drain(func(entries []journal.Entry) error {
		clusters, err := w.attached(ctx, c)
		if err != nil {
			return err
		}
		return applyJournal(ctx, w.clusters(ctx, c), clusters, entries)
	})
	if errors.Is(err, errEngine) {
		w.warnOnce(err.Error())
		return nil
	}
	return err
}

func applyJournal(ctx context.Context, m *cluster.Manager, clusters []cluster.Cluster, entries []journal.Entry) error {
	tags := map[string][]imageref.Ref{}
	rewire := map[string]bool{}
	for _, entry := range entries {
		if entry.Rewire {
			rewire[entry.Project] = true
		}
		if tag, err := imageref.FromString(entry.Forget); err == nil {
			tags[entry.Project] = append(tags[entry.Project], tag)
		}
	}
	audience := func(project string) []cluster.Cluster {
		if project == journal.AllProjects {
			return clusters
		}
		return ownedBy(clusters, project)
	}

	var failures []error
	for project := range rewire {
		failures = append(failures, m.Refresh(ctx, audience(project)))
	}
	for project, forget := range tags {
		failures = append(failures, m.Forget(ctx, audience(project), forget))
	}
	return errors.Join(failures...)
}
