package doctor

import (
	"context"
	"strings"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/cluster"
)

// visit is the doctor at one cluster.
type visit struct {
	*Doctor
	cluster cluster.Cluster
	// endpoint is where the nodes look for the registry.
	endpoint string
	probes   probes
	// hasPods says that the cluster is wired for pods, once that link has been followed.
	hasPods bool
}

// fixedByAttach returns f with the remedy for all that wiring sets up.
func (v *visit) fixedByAttach(f Finding) Finding {
	return f.remedy("kreg cluster attach --name " + v.cluster.Name).fixedBy(v.attach)
}

// attach wires the cluster again. One that has a project keeps it.
func (v *visit) attach(ctx context.Context) error {
	c, isAttached, err := v.lookUp(ctx, v.cluster.Name)
	if err != nil {
		return err
	}
	if isAttached {
		forOwner := *v.Clusters
		forOwner.Project = c.Project
		_, err = forOwner.Attach(ctx, c.Name)
	} else {
		err = v.Project.Attach(ctx, c.Name)
	}
	if err != nil {
		return err
	}
	c, _, err = v.lookUp(ctx, c.Name)
	if err != nil {
		return err
	}
	v.cluster = c
	// The cluster may have been given another address.
	plan, err := v.Clusters.Check(ctx, c.Nodes[0], c.Project)
	v.endpoint = plan.Endpoint
	return err
}

func (v *visit) checkNodes(context.Context) Finding {
	for _, node := range v.cluster.Nodes {
		if !node.Running {
			return failed("%s is not running", node.Name).remedy(v.engineCommand("start %s", node.Name))
		}
	}
	return ok("%d running", len(v.cluster.Nodes))
}

// judgement returns the zero Finding for a node that it finds nothing wrong with.
type judgement func(cluster.Node, cluster.Plan) Finding

// judgeNodes compares each node with the wiring that it should have. It returns
// judge's first failure, else its last warning, else allWell.
func (v *visit) judgeNodes(ctx context.Context, judge judgement, allWell Finding) Finding {
	result := allWell
	for _, node := range v.cluster.Nodes {
		plan, err := v.Clusters.Check(ctx, node, v.cluster.Project)
		if err != nil {
			look := v.engineCommand("exec %s cat /etc/containerd/config.toml", node.Name)
			return failed("%s: %v", node.Name, err).remedy(look)
		}
		v.endpoint = plan.Endpoint
		finding := judge(node, plan)
		if finding.Status == Failed {
			return v.fixedByAttach(finding)
		}
		if finding.Status == Warning {
			result = finding
		}
	}
	return result
}

func (v *visit) checkContainerd(ctx context.Context) Finding {
	return v.judgeNodes(ctx, judgeContainerd, ok("every node reads %s", containerd.HostsDir))
}

func judgeContainerd(node cluster.Node, plan cluster.Plan) Finding {
	if plan.Config() {
		return failed("config.toml on %s does not set config_path to %s alone, or has registry.mirrors",
			node.Name, containerd.HostsDir)
	}
	if plan.Proxy() {
		return failed("containerd on %s would ask its proxy for %s, which is not in its NO_PROXY",
			node.Name, plan.Endpoint)
	}
	return Finding{}
}

func (v *visit) checkHosts(ctx context.Context) Finding {
	return v.judgeNodes(ctx, judgeHosts, ok("every node sends its pulls to the registry"))
}

func judgeHosts(node cluster.Node, plan cluster.Plan) Finding {
	if paths := plan.Hosts(); len(paths) > 0 {
		return failed("on %s these are missing or out of date: %s", node.Name, strings.Join(paths, ", "))
	}
	if len(plan.Foreign) > 0 {
		hosts := strings.Join(plan.Foreign, ", ")
		return warning("%s has its own hosts.toml for %s, which bypass kreg", node.Name, hosts).
			remedy("remove those files, or list the hosts under direct: in kreg.yaml")
	}
	return Finding{}
}

func (v *visit) checkRoute(ctx context.Context) Finding {
	for _, node := range v.cluster.Nodes {
		if err := v.Clusters.Reach(ctx, node, v.endpoint); err != nil {
			return v.fixedByAttach(failed("%s: %v", node.Name, err))
		}
	}
	return ok("every node reaches the registry at %s", v.endpoint)
}

func (v *visit) checkConfigMap(ctx context.Context) Finding {
	have, err := v.Clusters.PublishedHosting(ctx, v.cluster)
	if err != nil {
		return v.fixedByAttach(failed("%v", err))
	}
	want := v.Clusters.Hosting(v.endpoint)
	have.Help = want.Help // No tool depends on it.
	if have != want {
		return v.fixedByAttach(failed("local-registry-hosting names %q and %q, and not %s and %s",
			have.Host, have.HostFromClusterNetwork, want.Host, want.HostFromClusterNetwork))
	}
	return ok("local-registry-hosting names %s", want.Host)
}
