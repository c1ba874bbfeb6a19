package olm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// installerV1 carries out one plan on OLM v1.
type installerV1 struct {
	Installer
	Plan
	release releaseV1
	// unwired says what to run if OLM's pods do not pull through kreg.
	unwired string
	form    extensionForm
	// found is the package's ClusterExtension as it was before, or nil.
	found *clusterExtension
	grace gracePeriod
}

func (in Installer) applyV1(ctx context.Context, p Plan) (Result, error) {
	release, err := in.readReleaseV1(ctx)
	if err != nil {
		return Result{}, err
	}
	// A restart that is under way may be the cure for their wiring.
	if err := in.Kube.Wait(ctx, release.controllers...); err != nil {
		return Result{}, err
	}
	v := &installerV1{Installer: in, Plan: p, release: release}
	if in.Unwired != nil {
		v.unwired = in.Unwired(ctx, in.Kube, release.controllers)
	}
	// It is no error yet: OLM may well reach the images without kreg.
	if v.unwired != "" {
		in.Log.Warn(v.unwired)
	}
	result := Result{API: V1, Image: p.request.Image, ClusterCatalog: p.request.Name}
	if p.request.Package == "" {
		return result, v.serveCatalog(ctx)
	}

	if err := v.install(ctx); err != nil {
		return result, err
	}
	result.Namespace = v.namespace
	result.ClusterExtension = v.form.name
	result.Channel = v.channel.Channel
	result.CSV = v.target.Name
	result.Version = v.target.Version
	result.Deployments, err = in.owned(ctx, kube.Deployment(v.namespace, ""), v.form.name)
	if err != nil {
		return result, err
	}
	crds, err := in.owned(ctx, kube.CRD(""), v.form.name)
	for _, crd := range crds {
		result.CRDs = append(result.CRDs, crd.Name)
	}
	return result, err
}

// owned names the objects of one kind that OLM made for an extension.
func (in Installer) owned(ctx context.Context, kind kube.Ref, extension string) ([]kube.Ref, error) {
	objs, err := in.Kube.List(ctx, kind, ownedBy(extension))
	if err != nil {
		return nil, fmt.Errorf("listing the %ss of %s: %w", kind.Kind, extension, err)
	}
	return kube.RefsOf(objs), nil
}

func (v *installerV1) extensionRef() kube.Ref {
	return refV1(kindClusterExtension, v.form.name)
}

func (v *installerV1) install(ctx context.Context) error {
	if err := v.adopt(ctx); err != nil {
		return err
	}
	if err := v.checkTargets(); err != nil {
		return err
	}
	steps, err := v.steps()
	if err != nil {
		return err
	}
	if err := v.hold(ctx); err != nil {
		return err
	}
	if err := v.serveCatalog(ctx); err != nil {
		return err
	}
	if err := v.prepareNamespace(ctx); err != nil {
		return err
	}
	for _, step := range steps {
		if err := v.moveTo(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (in Installer) listExtensions(ctx context.Context) ([]*clusterExtension, error) {
	return kube.ListAs[clusterExtension](ctx, in.Kube, refV1(kindClusterExtension, ""), "")
}

// adopt takes over the package's ClusterExtension, if there is one, with the
// namespace and the account that can never change.
func (v *installerV1) adopt(ctx context.Context) error {
	v.form = extensionForm{name: v.request.Package, hasConfig: v.release.hasConfig}
	if v.release.needsAccount {
		v.form.account = v.installerAccount()
	}
	all, err := v.listExtensions(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(e *clusterExtension) bool {
		return e.Spec.Source.Catalog.PackageName == v.request.Package
	})
	if i < 0 {
		if slices.ContainsFunc(all, func(e *clusterExtension) bool { return e.Name == v.form.name }) {
			return fmt.Errorf("%s is for another package; delete it, or make one for %s under another name",
				v.extensionRef(), v.request.Package)
		}
		return nil
	}
	v.found = all[i]
	v.form.name = v.found.Name
	v.form.account = v.found.Spec.ServiceAccount.Name
	namespace := v.found.Spec.Namespace
	if v.request.Namespace != "" && v.request.Namespace != namespace {
		return fmt.Errorf("%s has the operator in the namespace %s, and OLM v1 cannot move it; name that one, or %s",
			v.extensionRef(), namespace, v.removalAdvice())
	}
	v.namespace = namespace
	return v.chooseTargets()
}

func (v *installerV1) removalAdvice() string {
	return "remove the operator first, with its CRDs and their objects: kubectl delete clusterextension " + v.form.name
}

// checkTargets comes first since OLM would ignore the namespace, and watch them all.
func (v *installerV1) checkTargets() error {
	if len(v.targets) == 0 || !v.release.allNamespacesOnly {
		return nil
	}
	cure := "name no target namespace"
	if len(v.request.TargetNamespaces) == 0 {
		cure = "support AllNamespaces in the CSV"
	}
	return fmt.Errorf("%s cannot watch only %s: this OLM v1 supports only the install mode AllNamespaces; %s, or %s",
		v.target.Name, v.targets[0], cure, watchAdvice)
}

// steps returns the bundles to ask for in turn, since OLM refuses a version that is more than one edge away.
func (v *installerV1) steps() ([]catalog.Node, error) {
	if v.found == nil || v.found.Status.Install.Bundle.Name == "" {
		return []catalog.Node{v.target}, nil
	}
	installed := v.found.Status.Install.Bundle
	version, err := semver.Parse(installed.Version)
	if err != nil {
		return nil, fmt.Errorf("the installed version of %s: %w", v.extensionRef(), err)
	}
	route := v.route(installed.Name, version)
	if route == nil {
		return nil, fmt.Errorf("%s runs in the namespace %s, and the channel %s has no upgrade from it to %s. "+
			"Add an edge (see `kreg catalog graph`), or %s",
			installed.Name, v.namespace, v.channel.Channel, v.target.Name, v.removalAdvice())
	}
	return route, nil
}

// hold keeps an installed operator from running on as soon as OLM sees the new catalog.
func (v *installerV1) hold(ctx context.Context) error {
	if v.found == nil {
		return nil
	}
	installed := v.found.Status.Install.Bundle
	staysAtHead := installed.Name == v.target.Name && v.finalVersion() == ""
	if installed.Name == "" || staysAtHead {
		return nil
	}
	return v.setVersion(ctx, &installed.Version)
}

// setVersion changes the extension's version, whoever set it. Nil removes it.
func (v *installerV1) setVersion(ctx context.Context, version *string) error {
	var change struct {
		Spec struct {
			Source struct {
				Catalog struct {
					Version *string `json:"version"`
				} `json:"catalog"`
			} `json:"source"`
		} `json:"spec"`
	}
	change.Spec.Source.Catalog.Version = version
	patch, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return v.Kube.Merge(ctx, v.extensionRef(), patch)
}

// prepareNamespace grants nothing to an account that the user chose.
func (v *installerV1) prepareNamespace(ctx context.Context) error {
	for _, namespace := range v.namespaces() {
		if _, err := v.Kube.EnsureNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	if v.form.account != v.installerAccount() {
		return nil
	}
	_, err := v.Kube.Apply(ctx, "", v.installerRights()...)
	return err
}

func (v *installerV1) moveTo(ctx context.Context, step catalog.Node) error {
	version := step.Version
	if step.Name == v.target.Name {
		version = v.finalVersion()
	}
	if err := v.submit(ctx, v.clusterExtension(v.form, version)); err != nil {
		return err
	}
	// An apply leaves a version that a patch or another client set.
	if version == "" && v.found != nil {
		if err := v.setVersion(ctx, nil); err != nil {
			return err
		}
	}
	what := fmt.Sprintf("%s in the namespace %s", step.Name, v.namespace)
	v.Log.Infof("waiting for %s", what)
	return v.Kube.Until(ctx, what, func(ctx context.Context) (kube.State, error) {
		return v.inspectExtension(ctx, step)
	})
}
