package bundle

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

type installMode = v1alpha1.InstallModeType

const (
	allNamespaces   = v1alpha1.InstallModeTypeAllNamespaces
	ownNamespace    = v1alpha1.InstallModeTypeOwnNamespace
	singleNamespace = v1alpha1.InstallModeTypeSingleNamespace
	multiNamespace  = v1alpha1.InstallModeTypeMultiNamespace
)

func allModes() []installMode {
	return []installMode{allNamespaces, ownNamespace, singleNamespace, multiNamespace}
}

func (b *Bundle) supports(mode installMode) bool {
	return slices.Contains(b.CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: mode, Supported: true})
}

func (b *Bundle) supportedModes() []installMode {
	return slices.DeleteFunc(allModes(), func(mode installMode) bool { return !b.supports(mode) })
}

func joinModes(modes []installMode) string {
	names := make([]string, len(modes))
	for i, mode := range modes {
		names[i] = string(mode)
	}
	return strings.Join(names, ", ")
}

// watchedNamespaces returns the sorted target namespaces, or none for all.
func (b *Bundle) watchedNamespaces(namespace string, targets []string) ([]string, error) {
	if err := checkNamespace(namespace); err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return b.defaultWatched(namespace)
	}
	watched := slices.Compact(slices.Sorted(slices.Values(targets)))
	if slices.Contains(watched, metav1.NamespaceAll) {
		if len(watched) > 1 {
			return nil, errors.New(`the target namespace "" means all namespaces, and cannot be combined with others`)
		}
		watched = nil
	}
	for _, name := range watched {
		if err := checkNamespace(name); err != nil {
			return nil, err
		}
	}
	for _, mode := range neededModes(namespace, watched) {
		if !b.supports(mode) {
			return nil, fmt.Errorf("%s does not support the install mode %s: %s", b.CSV.Name, mode, b.describeModes())
		}
	}
	return watched, nil
}

func (b *Bundle) defaultWatched(namespace string) ([]string, error) {
	switch {
	case b.supports(allNamespaces):
		return nil, nil
	case b.supports(ownNamespace):
		return []string{namespace}, nil
	}
	return nil, fmt.Errorf("%s needs a target namespace: %s", b.CSV.Name, b.describeModes())
}

// neededModes returns what an operator in namespace must support in order to watch.
func neededModes(namespace string, watched []string) []installMode {
	watchesOwn := slices.Contains(watched, namespace)
	switch {
	case len(watched) == 0:
		return []installMode{allNamespaces}
	case len(watched) == 1 && watchesOwn:
		return []installMode{ownNamespace}
	case len(watched) == 1:
		return []installMode{singleNamespace}
	case watchesOwn:
		return []installMode{multiNamespace, ownNamespace}
	}
	return []installMode{multiNamespace}
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q is not a namespace name: use 1 to 63 lower-case letters, digits and inner dashes", name)
	}
	return nil
}

func (b *Bundle) describeModes() string {
	targets := map[installMode]string{
		allNamespaces:   "no target namespace",
		ownNamespace:    "the install namespace as the target",
		singleNamespace: "one other target namespace",
		multiNamespace:  "several target namespaces",
	}
	var modes []string
	for _, mode := range b.supportedModes() {
		modes = append(modes, fmt.Sprintf("%s (%s)", mode, targets[mode]))
	}
	const advice = "choose with --target-namespace, or with targetNamespaces in an upgrade plan"
	return "it supports " + strings.Join(modes, ", ") + "; " + advice
}
