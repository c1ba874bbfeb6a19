package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

func (c *chart) render(ctx context.Context, t *Target) (*Rendered, error) {
	t.Name = cmp.Or(t.Name, c.name)
	capabilities, err := t.capabilities(ctx)
	if err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"template", t.Name, c.path}, c.values, capabilities)
	if t.helmInstalled {
		args = append(args, "--is-upgrade")
	}
	templated, err := t.helmObjects(ctx, args...)
	if err != nil {
		return nil, err
	}
	r := &Rendered{}
	r.Objects, err = t.helmObjects(ctx, append(args, "--include-crds")...)
	if err != nil {
		return nil, err
	}
	// Unlike `helm show crds`, this leaves out the subcharts that values disable.
	refs := kube.RefsOf(templated)
	for _, obj := range r.Objects {
		ref := kube.RefOf(obj)
		if isCRD(ref) && !slices.Contains(refs, ref) {
			r.InstallOnly = append(r.InstallOnly, obj)
		}
	}
	if err := c.confirmImage(r.Objects); err != nil {
		return nil, err
	}
	return r, nil
}

// capabilities tells `helm template` of the cluster's version and CRDs, which
// charts test for. Its own way to learn them fails on kinds in the chart's crds/.
func (t *Target) capabilities(ctx context.Context) ([]string, error) {
	version, err := t.Kube.Version(ctx)
	if err != nil {
		return nil, err
	}
	crds, err := kube.ListAs[apiextensionsv1.CustomResourceDefinition](ctx, t.Kube, kube.CRD(""), "")
	if err != nil {
		return nil, err
	}
	flags := []string{"--kube-version=" + version}
	for _, crd := range crds {
		for _, v := range crd.Spec.Versions {
			if v.Served {
				apiVersion := crd.Spec.Group + "/" + v.Name
				flags = append(flags, "--api-versions="+apiVersion+","+apiVersion+"/"+crd.Spec.Names.Kind)
			}
		}
	}
	return flags, nil
}

func (c *chart) deploy(ctx context.Context, t *Target, r *Rendered) ([]kube.Ref, error) {
	_, statusErr := t.helm(ctx, "status", t.Name)
	exists := statusErr == nil
	if exists && !t.helmInstalled && !t.Adopt {
		return nil, fmt.Errorf("the Helm release %s is already in the namespace %s, so the path would not start clean: "+
			"uninstall it, or choose another namespace", t.Name, t.Namespace)
	}
	args := []string{"install"}
	if exists {
		// Without this flag, a release that has no values inherits the last one's.
		args = []string{"upgrade", "--reset-values"}
	}
	args = append(args, t.Name, c.path, helmTimeout(ctx))
	args = append(args, c.values...)
	t.helmInstalled = true // Even a failed install leaves a release.
	if _, err := t.helm(ctx, args...); err != nil {
		return nil, err
	}
	objs, err := t.helmObjects(ctx, "get", "manifest", t.Name)
	if err != nil {
		return nil, err
	}
	return t.existing(ctx, slices.Concat(r.InstallOnly, objs))
}

// helmTimeout ends Helm's wait for hooks just ahead of ctx, so that Helm can say which one.
func helmTimeout(ctx context.Context) string {
	deadline, ok := ctx.Deadline()
	if !ok {
		return "--timeout=5m"
	}
	return "--timeout=" + (time.Until(deadline) * 9 / 10).String()
}

func (t *Target) helm(ctx context.Context, args ...string) ([]byte, error) {
	t.Log.Debugf("running helm %s", args[0])
	where := []string{"--kubeconfig=" + t.Kubeconfig, "--namespace=" + t.Namespace}
	return program.Output(ctx, "helm", slices.Concat(args, where)...)
}

func (t *Target) helmObjects(ctx context.Context, args ...string) ([]*unstructured.Unstructured, error) {
	out, err := t.helm(ctx, args...)
	if err != nil {
		return nil, err
	}
	objs, err := kubeyaml.Parse(out, "the output of helm "+args[0])
	return kubeyaml.Unstructured(objs), err
}
