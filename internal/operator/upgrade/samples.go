package upgrade

import (
	"context"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/operator/crd"
)

// sample is an object that must come through each upgrade unharmed.
type sample struct {
	ref kube.Ref
	uid types.UID
	// content is what it held when last remembered, by API version.
	content map[string]map[string]any
	// mayLose are the fields whose pruning is accepted at this hop.
	mayLose []string
}

func (r *pathRun) samplesAt(hop int) []*unstructured.Unstructured {
	if hop == 0 {
		return slices.Concat(r.chain[0].firstSamples, r.chain[0].samples)
	}
	return r.chain[hop].samples
}

func (r *pathRun) applySamples(ctx context.Context, hop int) error {
	refs, err := r.sampler.Apply(ctx, r.samplesAt(hop))
	for _, ref := range refs {
		if !slices.ContainsFunc(r.samples, func(s *sample) bool { return s.ref.Same(ref) }) {
			r.samples = append(r.samples, &sample{ref: ref})
		}
	}
	if err != nil {
		return err
	}
	return r.rememberSamples(ctx)
}

// rememberSamples takes the samples as they are now for what they must stay.
func (r *pathRun) rememberSamples(ctx context.Context) error {
	for _, s := range r.samples {
		s.uid = ""
		s.content = map[string]map[string]any{}
	}
	return r.eachSample(ctx, func(s *sample, obj *unstructured.Unstructured) string {
		s.uid = obj.GetUID()
		s.content[obj.GetAPIVersion()] = contentOf(obj)
		return ""
	})
}

// acceptLosses lets each sample lose the fields whose pruning the plan accepts.
func (r *pathRun) acceptLosses(crds []*definition, findings []crd.Finding) {
	for _, s := range r.samples {
		s.mayLose = nil
		for _, finding := range findings {
			if finding.Check == "object-pruned" && s.isSubjectOf(finding, crds) && r.accept.Reason(finding) != "" {
				s.mayLose = append(s.mayLose, finding.Path)
			}
		}
	}
}

func (s *sample) isSubjectOf(finding crd.Finding, crds []*definition) bool {
	d := findCRD(crds, finding.CRD)
	ofKind := d != nil && s.ref.GroupKind().String() == d.Spec.Names.Kind+"."+d.Spec.Group
	return ofKind && finding.Object == path.Join(s.ref.Namespace, s.ref.Name)
}

// sampleVisitor says what harm has come to a sample that now reads as obj, or "" for none.
type sampleVisitor func(s *sample, obj *unstructured.Unstructured) string

func (r *pathRun) confirmSamples(ctx context.Context, _ int) error {
	return r.eachSample(ctx, func(s *sample, obj *unstructured.Unstructured) string {
		if obj.GetUID() != s.uid {
			return "it was deleted and made again"
		}
		version := obj.GetAPIVersion()
		now := contentOf(obj)
		if before, known := s.content[version]; known {
			if loss := firstLoss("", before, now, s.mayLose...); loss != "" {
				return "in " + version + ", " + loss
			}
			return ""
		}
		// A conversion may rename, move and reword any value, but not lose them all.
		for _, before := range s.content {
			if isEmpty(now) && !isEmpty(before) {
				return "in " + version + ", which is newly served, it is empty: the conversion carries none of its values over"
			}
		}
		s.content[version] = now
		return ""
	})
}

// eachSample reads every sample in every version that is served, and waits until visit finds it unharmed.
func (r *pathRun) eachSample(ctx context.Context, visit sampleVisitor) error {
	if len(r.samples) == 0 {
		return nil
	}
	crds, err := r.liveCRDs(ctx)
	if err != nil {
		return err
	}
	for _, s := range r.samples {
		for _, ref := range servedAs(crds, s.ref) {
			poll := func(ctx context.Context) (kube.State, error) { return r.sampleState(ctx, s, ref, visit), nil }
			if err := r.kube.Until(ctx, "the sample "+ref.String(), poll); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *pathRun) sampleState(ctx context.Context, s *sample, ref kube.Ref, visit sampleVisitor) kube.State {
	state := kube.State{Permanent: true}
	obj, err := r.kube.Get(ctx, ref)
	switch {
	case kube.IsAbsent(err):
		state.Reason = "it is gone, or not served in " + ref.APIVersion
	case err != nil:
		state.Reason = fmt.Sprintf("it cannot be read in %s: %v", ref.APIVersion, err)
		state.Permanent = false
	case obj.GetDeletionTimestamp() != nil:
		state.Reason = "it is being deleted"
	default:
		state.Reason = visit(s, obj)
	}
	if state.Reason == "" {
		return kube.State{Ready: true}
	}
	state.Suspects = r.operatorPods(ctx)
	return state
}

// servedAs returns ref in each version that the cluster now serves its kind in.
func servedAs(crds []*definition, ref kube.Ref) []kube.Ref {
	var refs []kube.Ref
	for _, d := range crds {
		for _, version := range d.Spec.Versions {
			served := ref
			served.APIVersion = d.Spec.Group + "/" + version.Name
			served.Kind = d.Spec.Names.Kind
			if version.Served && served.Same(ref) {
				refs = append(refs, served)
			}
		}
	}
	if len(refs) == 0 {
		return []kube.Ref{ref}
	}
	return refs
}

// deleteSamples waits for finalizers while the operator is there to lift them.
func (r *pathRun) deleteSamples(ctx context.Context) error {
	crds, err := r.liveCRDs(ctx)
	if err != nil {
		return err
	}
	var refs []kube.Ref
	for _, ref := range slices.Backward(r.sampler.Created) {
		if ref.Kind != "Namespace" {
			refs = append(refs, servedAs(crds, ref)[0])
		}
	}
	if err := r.kube.Delete(ctx, refs...); err != nil {
		return err
	}
	return r.kube.WaitGone(ctx, refs...)
}
