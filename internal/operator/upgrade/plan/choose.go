package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Choose replaces the paths with one from each of from to to, which are names
// of releases. Left out, from is every release listed earlier and to is Target.
// With neither, it changes nothing.
func (p *Plan) Choose(from []string, to string) error {
	if len(from) == 0 && to == "" {
		return nil
	}
	to = cmp.Or(to, p.Target())
	names := p.names()
	for _, name := range slices.Concat(from, []string{to}) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("the plan has no release %q; it has: %s", name, strings.Join(names, ", "))
		}
	}
	if len(from) == 0 {
		from = names[:slices.Index(names, to)]
		if len(from) == 0 {
			return fmt.Errorf("the plan lists no release before %s: give --from", to)
		}
	}
	p.Paths = nil
	for _, name := range from {
		p.Paths = append(p.Paths, []string{name, to})
	}
	return nil
}

func (p *Plan) names() []string {
	var names []string
	for _, r := range p.Releases {
		names = append(names, r.Name)
	}
	return names
}

// SetNamespace moves the operator, and the set-up steps that share its namespace.
func (p *Plan) SetNamespace(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%q must be at most 63 lower-case letters, digits and dashes", namespace)
	}
	for i := range p.Setup {
		if p.Setup[i].Namespace == p.Namespace {
			p.Setup[i].Namespace = namespace
		}
	}
	p.Namespace = namespace
	return nil
}
