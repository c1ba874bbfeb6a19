package doctor

import (
	"context"

	"github.com/kreg-dev/kreg/internal/cluster"
)

// checkPods does not apply to a cluster in which no node is wired for pods.
func (v *visit) checkPods(ctx context.Context) Finding {
	var unwired []cluster.Node
	for _, node := range v.cluster.Nodes {
		plan, err := v.Clusters.Check(ctx, node, v.cluster.Project)
		if err != nil {
			return v.fixedByWiringPods(failed("%s: %v", node.Name, err))
		}
		wired, stale := plan.Pods()
		if stale {
			return v.fixedByWiringPods(failed("on %s the files that wire pods are missing or out of date", node.Name))
		}
		if !wired {
			unwired = append(unwired, node)
		}
	}
	v.hasPods = len(unwired) < len(v.cluster.Nodes)
	if !v.hasPods {
		return Finding{}
	}
	if len(unwired) > 0 {
		return v.fixedByWiringPods(failed("%s is not wired for pods, though other nodes are", unwired[0].Name))
	}
	for _, node := range v.cluster.Nodes {
		if err := v.Clusters.CheckPods(ctx, node); err != nil {
			return v.fixedByWiringPods(failed("%s: %v", node.Name, err))
		}
	}
	old, err := v.Clusters.OldPods(ctx, v.cluster)
	if err != nil {
		return v.fixedByWiringPods(failed("%v", err))
	}
	if old != "" {
		return warning("these are older than the wiring, and do not trust kreg's CA: %s", old).
			remedy("delete them, or restart their workloads with `kubectl rollout restart`")
	}
	return ok("every node finds the gateway by name, and gives containers its CA")
}

func (v *visit) checkSeal(ctx context.Context) Finding {
	if !v.hasPods {
		return Finding{}
	}
	sealed := true
	for _, node := range v.cluster.Nodes {
		isSealed, err := v.Clusters.CheckSeal(ctx, node)
		if err != nil {
			return v.fixedByWiringPods(failed("%s: %v", node.Name, err))
		}
		sealed = sealed && isSealed
	}
	if !sealed {
		return ok("open, since the cluster is online")
	}
	return ok("every node rejects the other ways out, since the cluster is offline")
}

func (v *visit) fixedByWiringPods(f Finding) Finding {
	return f.remedy("kreg cluster attach --pods --name " + v.cluster.Name).fixedBy(func(ctx context.Context) error {
		forOwner := *v.Clusters
		forOwner.Project = v.cluster.Project
		forOwner.Pods = new(true)
		_, err := forOwner.Attach(ctx, v.cluster.Name)
		return err
	})
}
