package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
)

// findClusters chooses the clusters to check. It leaves out those of other
// projects, whose tests a probe could disturb.
func (d *Doctor) findClusters(ctx context.Context) Finding {
	if d.Clusters.Engine == nil {
		return Finding{}
	}
	all, err := d.Clusters.List(ctx)
	if err != nil {
		return failed("%v", err).remedy(d.engineCommand("ps"))
	}
	if d.Cluster != "" {
		return d.findNamedCluster(ctx)
	}
	attached, err := d.Clusters.Attached(ctx)
	if err != nil {
		return failed("%v", err).remedy(d.engineCommand("ps"))
	}
	d.found = slices.DeleteFunc(slices.Clone(attached), d.isOtherProjects)
	switch {
	case len(d.found) > 0:
		return ok("%s", names(d.found))
	case len(attached) > 0:
		return warning("this project has no cluster; other projects have %s", names(attached)).
			remedy("kreg cluster create --name NAME")
	case len(all) > 0:
		return warning("none of %s is attached to this registry", names(all)).
			remedy("kreg cluster attach --name " + all[0].Name)
	}
	return warning("there is no kind cluster").remedy("kreg cluster create")
}

func (d *Doctor) findNamedCluster(ctx context.Context) Finding {
	c, _, err := d.lookUp(ctx, d.Cluster)
	if err != nil {
		return failed("%v", err).remedy("kreg cluster create --name " + d.Cluster)
	}
	d.found = []cluster.Cluster{c}
	return ok("%s", c.Name)
}

// lookUp returns a cluster, with its project if it is attached.
func (d *Doctor) lookUp(ctx context.Context, name string) (c cluster.Cluster, isAttached bool, err error) {
	attached, err := d.Clusters.Attached(ctx)
	if err != nil {
		return cluster.Cluster{}, false, err
	}
	for _, c := range attached {
		if c.Name == name {
			return c, true, nil
		}
	}
	c, err = d.Clusters.Get(ctx, name)
	return c, false, err
}

func (d *Doctor) isOtherProjects(c cluster.Cluster) bool {
	own := d.Clusters.Project
	hasProject := c.Project != "" && c.Project != api.NoProject
	return own != "" && hasProject && c.Project != own
}

func names(clusters []cluster.Cluster) string { return strings.Join(cluster.Names(clusters), ", ") }
