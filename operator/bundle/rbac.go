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
			permission.Rules = append(slices.Clone(permission.Rules), rbacv1.PolicyRule{
				APIGroups: []string{corev1.GroupName}, Resources: []string{"namespaces"}, Verbs: []string{"get", "list", "watch"},
			})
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
	c.addBinding(meta, c.addRole(meta, permission.Rules...), account)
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
		c.add(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
	} else {
		c.add(rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
	}
}

// addAggregatedRoles extends the cluster's admin, edit and view roles to the
// APIs that the operator owns.
func (c *converter) addAggregatedRoles() error {
	aggregate := func(name, level string, rule rbacv1.PolicyRule) {
		c.addRole(metav1.ObjectMeta{Name: name, Labels: map[string]string{rbacv1.GroupName + "/aggregate-to-" + level: "true"}}, rule)
	}
	addAPI := func(prefix, group, resource string) {
		for level, verbs := range map[string][]string{
			"admin": {"*"},
			"edit":  {"create", "update", "patch", "delete"},
			"view":  {"get", "list", "watch"},
		} {
			aggregate(prefix+"-"+level, level, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs})
		}
	}

	for _, owned := range c.bundle.CSV.Spec.CustomResourceDefinitions.Owned {
		crd, prefix := c.bundle.crd(owned.Name), owned.Name+"-"+owned.Version
		addAPI(prefix, crd.Spec.Group, crd.Spec.Names.Plural)
		aggregate(prefix+"-crdview", "view", rbacv1.PolicyRule{
			APIGroups: []string{apiextensionsv1.GroupName}, Resources: []string{"customresourcedefinitions"},
			ResourceNames: []string{crd.Name}, Verbs: []string{"get"},
		})
	}
	for _, api := range c.bundle.CSV.Spec.APIServiceDefinitions.Owned {
		if plural, _, _ := strings.Cut(api.Name, "."); plural != "" {
			addAPI(plural+"."+api.Group+"-"+api.Version, api.Group, plural)
		}
	}
	return nil
}

// addServerRoles lets a server ask the API server who its callers are, and
// read its own certificate.
func (c *converter) addServerRoles(s *server, pod *corev1.PodSpec) {
	account := podAccount(pod)
	c.addBinding(metav1.ObjectMeta{Name: s.service + "-system:auth-delegator"}, roleRef("ClusterRole", "system:auth-delegator"), account)
	c.addBinding(metav1.ObjectMeta{Name: s.service + "-auth-reader", Namespace: metav1.NamespaceSystem},
		roleRef("Role", "extension-apiserver-authentication-reader"), account)
	if c.opts.Certs != NoCerts {
		c.addBinding(c.meta(s.secret), c.addRole(c.meta(s.secret), rbacv1.PolicyRule{
			APIGroups: []string{corev1.GroupName}, Resources: []string{"secrets"}, ResourceNames: []string{s.secret}, Verbs: []string{"get"},
		}), account)
	}
}

func podAccount(pod *corev1.PodSpec) string {
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, defaultAccount)
}
