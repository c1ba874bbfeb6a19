package olm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/internal/kube"
)

// API is a generation of OLM. The two share bundles and catalogs, and no object.
type API string

const (
	// V0 is operator-lifecycle-manager.
	V0 API = "v0"
	// V1 is operator-controller with catalogd.
	V1 API = "v1"
)

var (
	// ErrNotInstalled is wrapped by the error for a cluster that lacks OLM's APIs.
	ErrNotInstalled = errors.New("OLM is not installed")
	// ErrAmbiguous is wrapped by the error for a cluster with both APIs, if the plan names neither.
	ErrAmbiguous = errors.New("both OLM v0 and v1 are installed")
)

// ParseAPI reads "v0" or "v1".
func ParseAPI(text string) (API, error) {
	api := API(text)
	if api != V0 && api != V1 {
		return "", fmt.Errorf("%q is neither v0 nor v1", text)
	}
	return api, nil
}

func (a API) catalogKind() kube.Ref {
	if a == V1 {
		return refV1(kindClusterCatalog, "")
	}
	return ref(v1alpha1.CatalogSourceKind, "", "")
}

// forCluster returns the plan for the API that the cluster has.
func (in Installer) forCluster(ctx context.Context, p Plan) (Plan, error) {
	served, err := in.servedAPIs(ctx)
	if err != nil {
		return Plan{}, err
	}
	wanted := p.request.API
	cluster := in.Kube.Context
	switch {
	case slices.Contains(served, wanted):
		return p, nil
	case len(served) == 0:
		const advice = "Either install OLM with `kreg cluster create --olm v0` or `--olm v1`, or do without it: " +
			"kreg bundle convert BUNDLE --namespace NS | kubectl apply --server-side -f -"
		return Plan{}, fmt.Errorf("%w in the cluster %s: it has no CatalogSource or ClusterCatalog API. %s",
			ErrNotInstalled, cluster, advice)
	case wanted != "":
		return Plan{}, fmt.Errorf("%w as %s in the cluster %s, which has %s: drop --olm, or run "+
			"`kreg cluster create --olm %[2]s`", ErrNotInstalled, wanted, cluster, served[0])
	case len(served) > 1:
		return Plan{}, fmt.Errorf("%w in the cluster %s: choose with --olm v0 or --olm v1", ErrAmbiguous, cluster)
	}
	request := p.request
	request.API = served[0]
	return NewPlan(request)
}

func (in Installer) servedAPIs(ctx context.Context) ([]API, error) {
	var served []API
	for _, api := range []API{V0, V1} {
		_, err := in.Kube.Namespaced(ctx, api.catalogKind())
		if errors.Is(err, kube.ErrNotServed) {
			continue
		}
		if err != nil {
			return nil, err
		}
		served = append(served, api)
	}
	return served, nil
}
