package bundle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// defaultAccount exists in every namespace, and is meant where none is named.
const defaultAccount = "default"

func (c *converter) addPermissions() error {
	for _, name := range c.bundle.accounts() {
		c.add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), &corev1.ServiceAccount{ObjectMeta: c.meta(name)})
	}
	for _, permission := range c.bundle.strategy().ClusterPermissions {
		c.addPermission("", permission)
	}
	for _, permission := range c.bundle.strategy().Permissions {
		if len(c.watched) == 0 {
			readNamespaces := allow(corev1.GroupName, "namespaces", "get", "list", "watch")
			permission.Rules = append(slices.Clone(permission.Rules), readNamespaces)
			c.addPermission("", permission)
			continue
		}
		// The operator elects its leader in its own namespace, watched or not.
		for _, namespace := range c.namespaces() {
			c.addPermission(namespace, permission)
		}
	}
	return nil
}

func (c *converter) addPermission(namespace string, permission v1alpha1.StrategyDeploymentPermissions) {
	account := cmp.Or(permission.ServiceAccountName, defaultAccount)
	meta := metav1.ObjectMeta{Name: roleName(c.bundle.CSV.Name, account, permission), Namespace: namespace}
	role := c.addRole(meta, permission.Rules...)
	c.addBinding(meta, role, account)
}

// allow returns a rule for one resource.
func allow(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// allowGet returns a rule for reading one object.
func allowGet(group, resource, name string) rbacv1.PolicyRule {
	rule := allow(group, resource, "get")
	rule.ResourceNames = []string{name}
	return rule
}

// addRole adds a Role, or a ClusterRole if meta has no namespace.
func (c *converter) addRole(meta metav1.ObjectMeta, rules ...rbacv1.PolicyRule) rbacv1.RoleRef {
	if meta.Namespace == "" {
		c.add(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
		return roleRef("ClusterRole", meta.Name)
	}
	c.add(rbacv1.SchemeGroupVersion.WithKind("Role"), &rbacv1.Role{ObjectMeta: meta, Rules: rules})
	return roleRef("Role", meta.Name)
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

// addBinding adds a RoleBinding, or a ClusterRoleBinding if meta has no namespace.
func (c *converter) addBinding(meta metav1.ObjectMeta, role rbacv1.RoleRef, account string) {
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: c.opts.Namespace}}
	if meta.Namespace == "" {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}
		c.add(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), binding)
		return
	}
	binding := &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}
	c.add(rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), binding)
}

// addAggregatedRoles extends the cluster's admin, edit and view roles to the
// APIs that the operator owns.
func (c *converter) addAggregatedRoles() error {
	for _, owned := range c.bundle.CSV.Spec.CustomResourceDefinitions.Owned {
		crd := c.bundle.crd(owned.Name)
		prefix := owned.Name + "-" + owned.Version
		c.addAPIRoles(prefix, crd.Spec.Group, crd.Spec.Names.Plural)
		readCRD := allowGet(apiextensionsv1.GroupName, "customresourcedefinitions", crd.Name)
		c.addAggregatedRole(prefix+"-crdview", "view", readCRD)
	}
	for _, api := range c.bundle.CSV.Spec.APIServiceDefinitions.Owned {
		if plural, _, _ := strings.Cut(api.Name, "."); plural != "" {
			c.addAPIRoles(plural+"."+api.Group+"-"+api.Version, api.Group, plural)
		}
	}
	return nil
}

func (c *converter) addAPIRoles(prefix, group, resource string) {
	c.addAggregatedRole(prefix+"-admin", "admin", allow(group, resource, "*"))
	c.addAggregatedRole(prefix+"-edit", "edit", allow(group, resource, "create", "update", "patch", "delete"))
	c.addAggregatedRole(prefix+"-view", "view", allow(group, resource, "get", "list", "watch"))
}

// addAggregatedRole adds a ClusterRole whose rule the cluster's role into takes on.
func (c *converter) addAggregatedRole(name, into string, rule rbacv1.PolicyRule) {
	labels := map[string]string{rbacv1.GroupName + "/aggregate-to-" + into: "true"}
	c.addRole(metav1.ObjectMeta{Name: name, Labels: labels}, rule)
}

// addServerRoles lets a server ask the API server who its callers are, and
// read its own certificate.
func (c *converter) addServerRoles(s *server, pod *corev1.PodSpec) {
	account := podAccount(pod)
	delegator := metav1.ObjectMeta{Name: s.service + "-system:auth-delegator"}
	c.addBinding(delegator, roleRef("ClusterRole", "system:auth-delegator"), account)

	authReader := metav1.ObjectMeta{Name: s.service + "-auth-reader", Namespace: metav1.NamespaceSystem}
	c.addBinding(authReader, roleRef("Role", "extension-apiserver-authentication-reader"), account)

	if c.opts.Certs != NoCerts {
		secretReader := c.meta(s.secret)
		role := c.addRole(secretReader, allowGet(corev1.GroupName, "secrets", s.secret))
		c.addBinding(secretReader, role, account)
	}
}

func podAccount(pod *corev1.PodSpec) string {
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, defaultAccount)
}
