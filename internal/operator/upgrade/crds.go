package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/crdcheck"
	"github.com/kreg-dev/kreg/operator/crd"
)

type definition = apiextensionsv1.CustomResourceDefinition

// shownFindings bounds a failure's message; one bad change can hit every object.
const shownFindings = 50

// checkCRDs compares the next release's CRDs with the live ones, which know the
// versions that objects are stored in, and tries the live objects against them.
func (r *pathRun) checkCRDs(ctx context.Context, hop int) error {
	previous := r.rendered.CRDs
	if err := r.render(ctx, hop); err != nil {
		return err
	}
	all, err := r.liveCRDs(ctx)
	if err != nil {
		return err
	}
	from := crd.Release{Name: r.chain[hop-1].spec.Name}
	to := crd.Release{Name: r.chain[hop].spec.Name, CRDs: r.rendered.CRDs}
	var objects []*unstructured.Unstructured
	for _, live := range all {
		next := findCRD(to.CRDs, live.Name)
		if next == nil && findCRD(previous, live.Name) == nil {
			continue
		}
		objs, err := r.objectsOf(ctx, live, next)
		if err != nil {
			return err
		}
		from.CRDs = append(from.CRDs, live)
		objects = append(objects, objs...)
	}
	objectFindings, err := crd.CheckObjects(ctx, from, to, objects)
	if err != nil {
		return err
	}
	r.acceptLosses(all, objectFindings)
	return r.reportFindings(append(crd.Compare(from, to), objectFindings...))
}

// reportFindings returns the breaking findings that are not accepted as an error, and notes the rest.
func (r *pathRun) reportFindings(findings []crd.Finding) error {
	var breaking []string
	for _, finding := range findings {
		reason := r.accept.Reason(finding)
		switch {
		case reason != "":
			r.notef("%s (accepted: %s)", finding, reason)
		case finding.Severity == crd.Breaking:
			breaking = append(breaking, finding.String())
		default:
			r.notef("%s", finding)
		}
	}
	if len(breaking) == 0 {
		return nil
	}
	if more := len(breaking) - shownFindings; more > 0 {
		breaking = append(breaking[:shownFindings], fmt.Sprintf("and %d more", more))
	}
	const advice = "Change the CRD, or list what is intended in a file for --accept or the plan's accept"
	return fmt.Errorf("%s\n%s", strings.Join(breaking, "\n"), advice)
}

func (r *pathRun) liveCRDs(ctx context.Context) ([]*definition, error) {
	crds, err := kube.ListAs[definition](ctx, r.kube, kube.CRD(""), "")
	if err != nil {
		return nil, fmt.Errorf("listing CRDs: %w", err)
	}
	return crds, nil
}

func findCRD(crds []*definition, name string) *definition {
	if i := slices.IndexFunc(crds, func(d *definition) bool { return d.Name == name }); i >= 0 {
		return crds[i]
	}
	return nil
}

// objectsOf lists a CRD's objects, in a version that next also serves if there is one.
func (r *pathRun) objectsOf(ctx context.Context, live, next *definition) ([]*unstructured.Unstructured, error) {
	version := crdcheck.ReadingVersion(live, next)
	if version == "" {
		return nil, nil
	}
	objs, err := r.kube.List(ctx, kube.Ref{APIVersion: live.Spec.Group + "/" + version, Kind: live.Spec.Names.Kind}, "")
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", live.Name, err)
	}
	return objs, nil
}
