package crdcheck

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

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
func (o *reader) readReleases(ctx context.Context) ([]*release, error) {
	releases := make([]*release, len(o.Releases))
	faults := make([]error, len(o.Releases))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, arg := range o.Releases {
		if _, live := clusterContext(arg); !live {
			group.Go(func() error {
				releases[i], faults[i] = o.readRelease(ctx, arg, i == 0)
				return nil
			})
		}
	}
	if err := errors.Join(append([]error{group.Wait()}, faults...)...); err != nil {
		return nil, err
	}

	// A cluster holds other operators' CRDs too, so the other releases say which count.
	groups := groupsOf(releases)
	for i, arg := range o.Releases {
		if releases[i] != nil {
			continue
		}
		var err error
		if releases[i], err = o.readCluster(ctx, arg, groups); err != nil {
			return nil, err
		}
	}
	return releases, nil
}

func (o *reader) readRelease(ctx context.Context, arg string, first bool) (*release, error) {
	source, err := o.open(ctx, arg)
	if err != nil {
		return nil, err
	}
	r := &release{Release: crd.Release{Name: arg, CRDs: source.crds}, kind: source.kind, read: map[string]kubeyaml.Object{}}
	var faults []error
	var patches []kubeyaml.Object
	for _, object := range source.objects {
		switch {
		case object.GetKind() == "ClusterServiceVersion" && r.kind == plainFiles:
			r.kind = bundleSource
		case !crdv1.Is(object.Unstructured):
		case isPatch(object):
			patches = append(patches, object)
		default:
			faults = append(faults, r.add(object))
		}
	}
	for _, patch := range patches {
		if r.find(patch.GetName()) == nil {
			faults = append(faults, r.add(patch))
			continue
		}
		o.Log.Warnf("%s is a patch and is not applied; to include it, check the output of `kustomize build`", patch.Position())
	}
	if err := errors.Join(faults...); err != nil || len(r.CRDs) > 0 {
		return r, err
	}

	switch {
	case r.kind == chartSource:
		o.Log.Warnf("%s holds no CRDs; if a value turns them on, pass it with --set or --values", arg)
	case r.kind == plainFiles && first:
		return nil, fmt.Errorf("%s holds no CRDs, so there is nothing to check; name the files that have them", arg)
	default:
		o.Log.Warnf("%s holds no CRDs", arg)
	}
	return r, nil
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
	if earlier := r.find(d.Name); earlier == nil {
		r.CRDs, r.read[d.Name] = append(r.CRDs, d), object
	} else if !reflect.DeepEqual(earlier.Spec, d.Spec) {
		return fmt.Errorf("%s: %s differs from its copy at %s; name a path that holds one of them", here, d.Name, place{r.read[d.Name].File, r.read[d.Name].Line})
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
