package doctor

import (
	"context"
	"errors"
	"strings"

	"github.com/kreg-dev/kreg/internal/cluster"
)

func (d *Doctor) findClusters(ctx context.Context, found *[]cluster.Cluster) Finding {
	if d.Clusters.Engine == nil {
		return Finding{}
	}
	if d.Cluster != "" {
		c, err := d.Clusters.Get(ctx, d.Cluster)
		if err != nil {
			return failed("%v", err).remedy("kreg cluster create --name "+d.Cluster, nil)
		}
		*found = append(*found, c)
		return ok("%s", c.Name)
	}
	all, listErr := d.Clusters.List(ctx)
	attached, err := d.Clusters.Attached(ctx)
	switch *found = attached; {
	case err != nil || listErr != nil:
		return failed("%v", errors.Join(err, listErr)).remedy("docker ps", nil)
	case len(attached) > 0:
		return ok("%s", strings.Join(cluster.Names(attached), ", "))
	case len(all) > 0:
		return warning("none of %s is attached to this registry", strings.Join(cluster.Names(all), ", ")).remedy("kreg cluster attach --name "+all[0].Name, nil)
	}
	return warning("there is no kind cluster").remedy("kreg cluster create", nil)
}

// visit is the doctor at one cluster.
type visit struct {
	*Doctor
	cluster cluster.Cluster
	// endpoint is where the nodes look for the registry.
	endpoint string
	probes   probes
}

func (d *Doctor) followCluster(ctx context.Context, c cluster.Cluster) bool {
	v := &visit{Doctor: d, cluster: c}
	defer v.removeProbes(context.WithoutCancel(ctx))
	return d.follow(ctx, c.Name, []link{
		{"nodes", v.checkNodes},
		{"containerd", v.checkContainerd},
		{"hosts.toml", v.checkHosts},
		{"route", v.checkRoute},
		{"pull", v.checkPull},
		{"fetch", v.checkFetch},
		{"configmap", v.checkConfigMap},
	})
}

// attachable returns f with the remedy for all that wiring sets up.
func (v *visit) attachable(f Finding) Finding {
	return f.remedy("kreg cluster attach --name "+v.cluster.Name, func(ctx context.Context) error {
		_, err := v.Clusters.Attach(ctx, v.cluster.Name)
		return err
	})
}

func (v *visit) checkNodes(ctx context.Context) Finding {
	c, err := v.Clusters.Get(ctx, v.cluster.Name)
	if err != nil {
		return failed("%v", err).remedy("kreg cluster create --name "+v.cluster.Name, nil)
	}
	v.cluster.Nodes = c.Nodes
	for _, node := range c.Nodes {
		if !node.Running {
			return failed("%s is not running", node.Name).remedy("docker start "+node.Name, nil)
		}
	}
	return ok("%d running", len(c.Nodes))
}

// eachPlan returns the first finding that judge makes of a node.
func (v *visit) eachPlan(ctx context.Context, judge func(cluster.Node, cluster.Plan) Finding, otherwise Finding) Finding {
	for _, node := range v.cluster.Nodes {
		plan, err := v.Clusters.Check(ctx, node, v.cluster.Project)
		if err != nil {
			return failed("%s: %v", node.Name, err).remedy("docker exec "+node.Name+" cat /etc/containerd/config.toml", nil)
		}
		v.endpoint = plan.Endpoint
		if finding := judge(node, plan); finding.Status == Failed {
			return v.attachable(finding)
		} else if finding.Status == Warning {
			otherwise = finding
		}
	}
	return otherwise
}

func (v *visit) checkContainerd(ctx context.Context) Finding {
	return v.eachPlan(ctx, func(node cluster.Node, plan cluster.Plan) Finding {
		switch {
		case plan.Config():
			return failed("config.toml on %s does not set config_path to /etc/containerd/certs.d alone, or has registry.mirrors", node.Name)
		case plan.Proxy():
			return failed("containerd on %s would ask its proxy for %s, which is not in its NO_PROXY", node.Name, plan.Endpoint)
		}
		return Finding{}
	}, ok("every node reads /etc/containerd/certs.d"))
}

func (v *visit) checkHosts(ctx context.Context) Finding {
	return v.eachPlan(ctx, func(node cluster.Node, plan cluster.Plan) Finding {
		if paths := plan.Hosts(); len(paths) > 0 {
			return failed("on %s these are missing or out of date: %s", node.Name, strings.Join(paths, ", "))
		}
		if len(plan.Foreign) > 0 {
			return warning("%s has its own hosts.toml for %s, which bypass kreg", node.Name, strings.Join(plan.Foreign, ", ")).
				remedy("remove those files, or list the hosts under direct: in kreg.yaml", nil)
		}
		return Finding{}
	}, ok("every node sends its pulls to the registry"))
}

func (v *visit) checkRoute(ctx context.Context) Finding {
	for _, node := range v.cluster.Nodes {
		if err := v.Clusters.Reach(ctx, node, v.endpoint); err != nil {
			return v.attachable(failed("%s: %v", node.Name, err))
		}
	}
	return ok("every node reaches the registry at %s", v.endpoint)
}

func (v *visit) checkConfigMap(ctx context.Context) Finding {
	have, err := v.Clusters.PublishedHosting(ctx, v.cluster)
	want := v.Clusters.Hosting(v.endpoint)
	if have.Help = want.Help; err != nil {
		return v.attachable(failed("%v", err))
	} else if have != want {
		return v.attachable(failed("local-registry-hosting names %q and %q, and not %s and %s", have.Host, have.HostFromClusterNetwork, want.Host, want.HostFromClusterNetwork))
	}
	return ok("local-registry-hosting names %s", want.Host)
}
