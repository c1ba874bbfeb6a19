package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/pinning"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
)

// Report says what the project has pulled since the last reset, or with a name
// what that cluster has, and whether that was hermetic.
func (w *Workspace) Report(ctx context.Context, clusterName string) (report.Report, error) {
	p, err := w.project()
	if err != nil {
		return report.Report{}, err
	}
	lock, err := w.lockFile()
	if err != nil {
		return report.Report{}, err
	}
	c, err := w.registry(ctx)
	if err != nil {
		return report.Report{}, err
	}
	record, err := w.record(ctx, c, clusterName)
	if err != nil {
		return report.Report{}, err
	}
	judge := report.Judge{Lock: lock, DeclaresStandIn: p.DeclaresStandIn, Misses: w.misses(ctx, c, record.Pulls)}
	if unseen := judge.ClustersWithProblems(record.Earlier); len(unseen) > 0 {
		w.log.Warnf("the last reset left out problems of these clusters, which may be other jobs': %s; "+
			"see them with `kreg report --cluster NAME`", strings.Join(unseen, ", "))
	}
	return judge.Report(record), nil
}

// ResetRecord starts the project's record again, or with a name that cluster's.
func (w *Workspace) ResetRecord(ctx context.Context, clusterName string) error {
	if _, err := w.project(); err != nil {
		return err
	}
	c, err := w.registry(ctx)
	if err != nil {
		return err
	}
	clusters, err := w.ownClusters(ctx, c)
	if err != nil {
		return err
	}
	reset := api.Reset{Cluster: clusterName}
	clusters = named(clusters, clusterName)
	if len(clusters) > 1 {
		reset.Shared = cluster.Names(clusters)
		w.log.Infof("Note: the clusters %s may be other jobs', so --cluster NAME still sees their earlier pulls. "+
			"`kreg report --reset --cluster NAME` resets one.", strings.Join(reset.Shared, ", "))
	}
	reset.NodeImages, err = w.nodeImagesInUse(ctx, c, clusters)
	if err != nil {
		return err
	}
	return c.Reset(ctx, reset)
}

// nodeImagesInUse returns what a reset must keep, as the tests may delete these
// clusters before `kreg lock` sees them.
func (w *Workspace) nodeImagesInUse(
	ctx context.Context, c *client.Client, clusters []cluster.Cluster,
) ([]api.Pull, error) {
	if len(clusters) == 0 {
		return nil, nil
	}
	puller, err := w.puller(ctx, c)
	if err != nil {
		return nil, err
	}
	var images []api.Pull
	for _, running := range clusters {
		found, err := pinning.NodeImages(ctx, w.clusters(ctx, c), running, puller)
		if err != nil {
			return nil, err
		}
		images = append(images, found...)
	}
	return images, nil
}

// record returns the project's record, or with a name that cluster's part. A name
// that means nothing is an error, or else a typing mistake would pass every check.
func (w *Workspace) record(ctx context.Context, c *client.Client, clusterName string) (api.Record, error) {
	record, err := c.Record(ctx)
	if err != nil {
		return api.Record{}, err
	}
	if clusterName == "" {
		return record, nil
	}
	recorded := report.Clusters(record)
	found, err := w.clusters(ctx, c).Get(ctx, clusterName)
	if errors.Is(err, cluster.ErrNotFound) {
		if !slices.Contains(recorded, clusterName) {
			return api.Record{}, unknownCluster(clusterName, recorded)
		}
		// One that is gone may have had the mount.
		return report.OfClusters(record, clusterName, cluster.Mounted), nil
	}
	if err != nil {
		return api.Record{}, err
	}
	if err := w.checkOwner(ctx, c, clusterName); err != nil {
		return api.Record{}, err
	}
	if found.Mounts() {
		return report.OfClusters(record, clusterName, cluster.Mounted), nil
	}
	return report.OfClusters(record, clusterName), nil
}

func unknownCluster(name string, recorded []string) error {
	known := "no cluster"
	if len(recorded) > 0 {
		known = strings.Join(recorded, ", ")
	}
	return fmt.Errorf("there is no cluster %q, and none of that name has pulled anything; the record has: %s", name, known)
}

// checkOwner refuses a cluster whose pulls are in another project's record.
func (w *Workspace) checkOwner(ctx context.Context, c *client.Client, name string) error {
	clusters, err := w.attached(ctx, c)
	if err != nil {
		return err
	}
	for _, found := range named(clusters, name) {
		if isFolder(found.Project) && found.Project != c.Project() {
			return fmt.Errorf("the cluster %s belongs to the project in %s: run this command there, "+
				"or take the cluster with `kreg cluster attach --name %[1]s`", name, found.Project)
		}
	}
	return nil
}

// named returns the cluster of that name, or all of them if the name is empty.
func named(clusters []cluster.Cluster, name string) []cluster.Cluster {
	return slices.DeleteFunc(slices.Clone(clusters), func(c cluster.Cluster) bool { return name != "" && c.Name != name })
}
