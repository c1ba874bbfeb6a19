package crdcheck

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/crdv1"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/operator/crd"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	apiVersion = apiextensionsv1.CustomResourceDefinitionVersion
)

// A release is the CRDs of one argument, and where they came from.
type release struct {
	crd.Release
	kind sourceKind
	// read holds each CRD as it was in its file, by name.
	read map[string]kubeyaml.Object
	// written returns them as they are in files on disk. It differs from read for a kustomization.
	written func() map[string]kubeyaml.Object
	// cluster is set if the release is what a cluster has installed.
	cluster *kube.Client
}

type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

func (r *release) find(name string) *definition {
	if i := slices.IndexFunc(r.CRDs, func(d *definition) bool { return d.Name == name }); i >= 0 {
		return r.CRDs[i]
	}
	return nil
}

// readReleases reads all releases, and reports every one that is at fault.
func (in *reader) readReleases(ctx context.Context) ([]*release, error) {
	positions := make([]int, len(in.Releases))
	for i := range positions {
		positions[i] = i
	}
	releases, errs := parallel.Map(runtime.GOMAXPROCS(0), positions, func(i int) (*release, error) {
		if _, live := clusterContext(in.Releases[i]); live {
			return nil, nil
		}
		return in.readRelease(ctx, in.Releases[i], i == 0)
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	// A cluster holds other operators' CRDs too, so the other releases say which count.
	groups := groupsOf(releases)
	for i, arg := range in.Releases {
		if releases[i] != nil {
			continue
		}
		installed, err := in.readCluster(ctx, arg, groups)
		if err != nil {
			return nil, err
		}
		releases[i] = installed
	}
	return releases, nil
}

func (in *reader) readRelease(ctx context.Context, arg string, first bool) (*release, error) {
	source, err := in.open(ctx, arg)
	if err != nil {
		return nil, err
	}
	r := &release{
		Release: crd.Release{Name: arg, CRDs: source.crds},
		kind:    source.kind,
		read:    map[string]kubeyaml.Object{},
	}
	r.written = func() map[string]kubeyaml.Object { return r.read }
	if source.kustomization != "" {
		r.written = sync.OnceValue(func() map[string]kubeyaml.Object { return writtenCRDs(source.kustomization) })
	}
	if err := in.addObjects(r, source.objects); err != nil {
		return nil, err
	}
	if len(source.unlisted) > 0 {
		in.Log.Warnf("the kustomization %s leaves out %s, though its folder holds that; it is not checked",
			arg, brief.List(source.unlisted, 3))
	}
	if source.unbuilt != "" && slices.ContainsFunc(r.CRDs, needsConversion) {
		in.Log.Warnf("the kustomization in %s adds a conversion webhook that %s lacks; "+
			"to check what users install, name %[1]s in its place", source.unbuilt, arg)
	}
	if len(r.CRDs) > 0 {
		return r, nil
	}

	switch {
	case r.kind == chartSource:
		in.Log.Warnf("%s holds no CRDs; if a value turns them on, pass it with --set or --values", arg)
	case r.kind == plainFiles && first:
		return nil, fmt.Errorf("%s holds no CRDs, so there is nothing to check; name the files that have them", arg)
	default:
		in.Log.Warnf("%s holds no CRDs", arg)
	}
	return r, nil
}

// addObjects adds the CRDs among objects to a release, and reports every one that is at fault.
func (in *reader) addObjects(r *release, objects []kubeyaml.Object) error {
	var errs []error
	var patches []kubeyaml.Object
	for _, object := range objects {
		if object.GetKind() == "ClusterServiceVersion" && r.kind == plainFiles {
			r.kind = bundleSource
		}
		if !crdv1.Is(object.Unstructured) {
			continue
		}
		if isPatch(object) {
			patches = append(patches, object)
			continue
		}
		errs = append(errs, r.add(object))
	}
	for _, patch := range patches {
		if r.find(patch.GetName()) == nil {
			errs = append(errs, r.add(patch))
			continue
		}
		in.Log.Warnf("%s is a patch and is not applied; to include it, name its kustomization",
			patch.Position())
	}
	return errors.Join(errs...)
}

// isPatch recognises the partial CRDs that kubebuilder keeps beside the whole ones.
func isPatch(object kubeyaml.Object) bool {
	spec, _ := object.Object["spec"].(map[string]any)
	return spec["names"] == nil
}

func (r *release) add(object kubeyaml.Object) error {
	d, err := crdv1.Decode(object)
	if err != nil {
		return err
	}
	here := place{object.File, object.Line}
	if problem := incomplete(d); problem != "" {
		return fmt.Errorf("%s: the CRD %s", here, problem)
	}
	earlier := r.find(d.Name)
	if earlier == nil {
		r.CRDs = append(r.CRDs, d)
		r.read[d.Name] = object
		return nil
	}
	if !reflect.DeepEqual(earlier.Spec, d.Spec) {
		there := place{r.read[d.Name].File, r.read[d.Name].Line}
		return fmt.Errorf("%s: %s differs from its copy at %s; name a path that holds one of them", here, d.Name, there)
	}
	return nil
}

// incomplete says what a CRD lacks that the comparison rests on.
func incomplete(d *definition) string {
	if d.Name == "" || d.Spec.Group == "" || d.Spec.Names.Kind == "" {
		return "needs metadata.name, spec.group and spec.names.kind"
	}
	stored := 0
	for _, v := range d.Spec.Versions {
		if v.Storage {
			stored++
		}
		if v.Schema == nil && !d.Spec.PreserveUnknownFields {
			return fmt.Sprintf("needs a schema.openAPIV3Schema in version %q", v.Name)
		}
	}
	if stored != 1 {
		return fmt.Sprintf("needs exactly one of spec.versions to have `storage: true`, and has %d", stored)
	}
	return ""
}
