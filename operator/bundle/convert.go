package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/privatekey"
)

// The labels of converted objects. After an upgrade is applied, whatever has
// both and is not in the new output is left over from an older version.
const (
	// PackageLabel holds the bundle's package.
	PackageLabel = "kreg.dev/bundle-package"
	// NamespaceLabel holds the install namespace. The Namespace objects of other
	// target namespaces lack it, so that pruning never deletes one.
	NamespaceLabel = "kreg.dev/bundle-namespace"
)

// Options say how a bundle is to be installed. Only Namespace is required.
type Options struct {
	// Namespace is where the operator runs.
	Namespace string
	// TargetNamespaces are what it watches, and choose the install mode. One
	// empty string means all namespaces. With none, the mode is AllNamespaces if
	// the bundle supports it, and otherwise OwnNamespace.
	TargetNamespaces []string

	// Certs says who makes the serving certificates of webhooks and
	// APIServices. The default is SelfSigned.
	Certs CertProvider
	// CertDir, if set, keeps self-signed keys between conversions.
	CertDir string

	// Config is applied to every Deployment, as a Subscription's would be. Its
	// Selector is not supported.
	Config *v1alpha1.SubscriptionConfig
	// ReplaceImages maps an image to the one to use instead, in containers and
	// in their environment and arguments. A key with no tag or digest matches
	// every version. A key that matches nothing is an error.
	ReplaceImages map[string]string
	// OmitCustomKinds leaves out the bundle's objects whose kind a plain
	// cluster lacks, such as ServiceMonitor.
	OmitCustomKinds bool
}

// Result is a converted bundle.
type Result struct {
	// Objects are in an order that applies in one pass.
	Objects []*unstructured.Unstructured
	// Warnings are for the user: what else the cluster needs, what was changed,
	// and whether Objects hold a private key.
	Warnings []string
}

// Convert returns the plain Kubernetes objects that install the bundle, which
// it leaves unchanged. Apart from fresh keys, the same input gives the same
// result. If the bundle is at fault, the error is a [Problems].
func Convert(b *Bundle, opts Options) (*Result, error) {
	opts.Certs = cmp.Or(opts.Certs, SelfSigned)
	c := &converter{bundle: b, opts: opts, now: time.Now(), objects: map[objectKey]*unstructured.Unstructured{}}
	steps := []func() error{
		c.checkBundle,
		c.checkOptions,
		c.chooseWatched,
		c.addNamespaces,
		c.addPermissions,
		c.addBundleObjects,
		c.addAggregatedRoles,
		c.addServers,
		c.addCRDs,
		c.addDeployments,
		c.addWebhooks,
		c.addAPIServices,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	c.warnOfRequirements()
	objects := slices.SortedFunc(maps.Values(c.objects), inInstallOrder)
	c.warnings = append(c.warnings, privatekey.Warnings(objects)...)
	return &Result{Objects: objects, Warnings: c.warnings}, nil
}

func inInstallOrder(a, b *unstructured.Unstructured) int {
	return cmp.Or(
		cmp.Compare(installRank(a.GetKind()), installRank(b.GetKind())),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()),
		cmp.Compare(a.GetName(), b.GetName()),
	)
}

type objectKey struct{ kind, namespace, name string }

// converter holds the state of one call to Convert.
type converter struct {
	bundle *Bundle
	opts   Options
	now    time.Time
	// watched is empty in the mode AllNamespaces.
	watched []string
	// servers are by the name of their Deployment.
	servers map[string]*server

	objects  map[objectKey]*unstructured.Unstructured
	warnings []string
	// err is the failure to encode an object.
	err error
}

func (c *converter) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *converter) checkBundle() error {
	var refusals Problems
	for _, p := range c.bundle.check(false) {
		if p.Severity == Error && !p.convertible {
			refusals = append(refusals, p)
		} else {
			c.warnf("%s", p)
		}
	}
	return refusals.Err()
}

func (c *converter) checkOptions() error {
	switch {
	case !slices.Contains([]CertProvider{SelfSigned, CertManager, OpenShift, NoCerts}, c.opts.Certs):
		return fmt.Errorf("there is no certificate provider %q; choose from: %s, %s, %s, %s",
			c.opts.Certs, SelfSigned, CertManager, OpenShift, NoCerts)
	case c.opts.CertDir != "" && c.opts.Certs != SelfSigned:
		return fmt.Errorf("a certificate directory keeps %s keys, and has no use with %s", SelfSigned, c.opts.Certs)
	case c.opts.Config != nil && c.opts.Config.Selector != nil:
		return errors.New("the deployment config has a selector, which is not supported; it applies to every Deployment")
	}
	return nil
}

func (c *converter) chooseWatched() error {
	watched, err := c.bundle.watchedNamespaces(c.opts.Namespace, c.opts.TargetNamespaces)
	if err != nil {
		return err
	}
	c.watched = watched
	return nil
}

func (c *converter) addNamespaces() error {
	for _, name := range c.namespaces() {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		c.add(corev1.SchemeGroupVersion.WithKind("Namespace"), namespace)
		object := c.objects[objectKey{kind: "Namespace", name: name}]
		unstructured.RemoveNestedField(object.Object, "spec")
		if name != c.opts.Namespace {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", NamespaceLabel)
		}
	}
	return nil
}

// namespaces returns the install namespace and the watched ones.
func (c *converter) namespaces() []string {
	if slices.Contains(c.watched, c.opts.Namespace) {
		return c.watched
	}
	return append([]string{c.opts.Namespace}, c.watched...)
}

// meta names an object in the install namespace.
func (c *converter) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: c.opts.Namespace}
}

// add is put for a typed object.
func (c *converter) add(kind schema.GroupVersionKind, typed runtime.Object) {
	typed.GetObjectKind().SetGroupVersionKind(kind)
	object, err := kubeyaml.FromTyped(typed)
	if err != nil {
		c.err = err
		return
	}
	c.put(object)
}

// put labels an object and adds it, in place of any of the same name.
func (c *converter) put(object *unstructured.Unstructured) {
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	labels[PackageLabel] = c.bundle.Package
	labels[NamespaceLabel] = c.opts.Namespace
	object.SetLabels(labels)

	// Authors export manifests from clusters, and an apply refuses these fields.
	delete(object.Object, "status")
	serverFields := []string{"creationTimestamp", "resourceVersion", "uid", "generation", "selfLink", "managedFields"}
	for _, field := range serverFields {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	c.objects[objectKey{object.GetKind(), object.GetNamespace(), object.GetName()}] = object
}
