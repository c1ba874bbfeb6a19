package olmrelease

import (
	"cmp"
	"context"
	"fmt"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/crdv1"
	"github.com/kreg-dev/kreg/internal/operator/olm"
)

// releaseAnnotation marks the CRDs that kreg installed, with their release. It tells an
// install that was interrupted from one that is not kreg's to change.
const releaseAnnotation = "kreg.dev/release"

// Installed is the OLM that a cluster has.
type Installed struct {
	API olm.API `json:"api"`
	// Version is empty if it is not known.
	Version string `json:"version,omitempty"`
}

// Install applies the manifests, and waits until OLM takes requests. It never
// replaces another release of OLM or of cert-manager.
func (m *Manifests) Install(ctx context.Context, c *kube.Client, log logrus.FieldLogger) (Installed, error) {
	other, err := m.olm.otherRelease(ctx, c)
	if err != nil {
		return Installed{}, err
	}
	if other != "" && m.release.Version != "" {
		return Installed{}, fmt.Errorf("the cluster already has %s, which kreg does not replace with %s: "+
			"drop the version to keep it, or delete the cluster", other, m.release.Version)
	}
	if other != "" {
		log.Infof("keeping %s", other)
		return Installed{API: m.release.API}, nil
	}
	if err := m.ensureCertManager(ctx, c, log); err != nil {
		return Installed{}, err
	}
	if err := m.olm.install(ctx, c, log); err != nil {
		return Installed{}, err
	}
	return Installed{API: m.release.API, Version: m.olm.version}, nil
}

func (m *Manifests) ensureCertManager(ctx context.Context, c *kube.Client, log logrus.FieldLogger) error {
	if m.certManager == nil {
		return nil
	}
	other, err := m.certManager.otherRelease(ctx, c)
	if err != nil {
		return err
	}
	if other != "" {
		log.Infof("keeping %s", other)
		return nil
	}
	return m.certManager.install(ctx, c, log)
}

// otherRelease describes what the cluster has in the component's place. It is "" if that is nothing, or this release.
func (comp component) otherRelease(ctx context.Context, c *kube.Client) (string, error) {
	for _, obj := range comp.objects {
		if !crdv1.Is(obj) {
			continue
		}
		live, err := c.Get(ctx, kube.RefOf(obj))
		if kube.IsAbsent(err) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("looking for %s in the cluster: %w", comp.name, err)
		}
		if release := live.GetAnnotations()[releaseAnnotation]; release != comp.String() {
			return cmp.Or(release, "the "+comp.name+" that something else installed"), nil
		}
	}
	return "", nil
}

func (comp component) install(ctx context.Context, c *kube.Client, log logrus.FieldLogger) error {
	log.Infof("installing %s", comp)
	var objects []*unstructured.Unstructured
	for _, obj := range comp.objects {
		if crdv1.Is(obj) {
			obj = obj.DeepCopy()
			meta := metav1.ObjectMeta{Annotations: obj.GetAnnotations()}
			metav1.SetMetaDataAnnotation(&meta, releaseAnnotation, comp.String())
			obj.SetAnnotations(meta.Annotations)
		}
		objects = append(objects, obj)
	}
	applied, err := c.Apply(ctx, "", objects...)
	if err != nil {
		return fmt.Errorf("installing %s: %w", comp, err)
	}
	if err := wait(ctx, c, kube.RefsOf(applied)); err != nil {
		return fmt.Errorf("installing %s: %w", comp, err)
	}
	return nil
}

// wait covers the package server too, which OLM v0 starts from a CSV once it runs.
func wait(ctx context.Context, c *kube.Client, refs []kube.Ref) error {
	if err := c.Wait(ctx, refs...); err != nil {
		return err
	}
	for _, ref := range refs {
		if ref.Kind != v1alpha1.ClusterServiceVersionKind {
			continue
		}
		if err := (olm.Installer{Kube: c}).WaitForCSV(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}
