package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/kube"
)

// unwiredOLM is the [olm.WiringCheck]. It only adds advice, so a cluster that cannot be asked counts as wired.
func (w *Workspace) unwiredOLM(ctx context.Context, c *kube.Client, controllers []kube.Ref) string {
	advice, err := w.adviseOnWiring(ctx, c, controllers)
	if err != nil {
		w.log.Debugf("cannot tell whether OLM's pods pull through kreg: %v", err)
	}
	return advice
}

func (w *Workspace) adviseOnWiring(ctx context.Context, c *kube.Client, controllers []kube.Ref) (string, error) {
	name, isKind := strings.CutPrefix(c.Context, "kind-")
	if !isKind || len(controllers) == 0 {
		return "", nil
	}
	if _, err := w.engine(ctx); err != nil {
		return "", err
	}
	m := w.clusters(ctx, nil)
	found, err := m.Get(ctx, name)
	if err != nil {
		return "", err
	}
	namespace := controllers[0].Namespace
	restart := fmt.Sprintf("kubectl --context %s -n %s rollout restart deployment", c.Context, namespace)
	for _, controller := range controllers {
		restart += " " + controller.Name
	}
	wired, err := m.PodsWired(ctx, found)
	if err != nil {
		return "", err
	}
	if !wired {
		return fmt.Sprintf("OLM v1 pulls from inside its pods, which are not wired to kreg; "+
			"run `kreg cluster attach --name %s --pods`, and then `%s`", name, restart), nil
	}

	unwired, err := m.UnwiredPods(ctx, found)
	if err != nil {
		return "", err
	}
	for _, controller := range controllers {
		isOwn := func(pod string) bool { return strings.HasPrefix(pod, controller.Namespace+"/"+controller.Name+"-") }
		if slices.ContainsFunc(unwired, isOwn) {
			return fmt.Sprintf("OLM's pods started before the cluster was wired for pods, so they do not pull through kreg; "+
				"run `%s`", restart), nil
		}
	}
	return "", nil
}
