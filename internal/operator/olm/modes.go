package olm

import (
	"encoding/json"
	"fmt"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/kreg-dev/kreg/operator/catalog"
)

// chooseTargets picks the OperatorGroup's namespaces. None means all.
func (p *Plan) chooseTargets() error {
	p.targets = distinct(p.request.TargetNamespaces)
	modes, known := installModes(p.bundle)
	if !known {
		return nil
	}
	set := v1alpha1.InstallModeSet{}
	var supported []string
	for _, mode := range modes {
		set[mode.Type] = mode.Supported
		if mode.Supported {
			supported = append(supported, string(mode.Type))
		}
	}
	csv := p.target.Name
	switch {
	case len(p.targets) > 0:
		if err := set.Supports(p.namespace, p.targets); err != nil {
			return fmt.Errorf("%s cannot watch %s from the namespace %s (%w); its install modes are: %s",
				csv, listed(p.targets), p.namespace, err, listed(supported))
		}
		return nil
	case set[v1alpha1.InstallModeTypeAllNamespaces]:
		return nil
	case set[v1alpha1.InstallModeTypeOwnNamespace]:
		p.targets = []string{p.namespace}
		return nil
	case len(supported) == 0:
		return fmt.Errorf("%s supports no install mode, so OLM cannot install it; set spec.installModes in its CSV", csv)
	default:
		return fmt.Errorf("%s supports only %s; name the target namespaces that it should watch, "+
			"with --target-namespace or with targetNamespaces in an upgrade plan", csv, listed(supported))
	}
}

// installModes reads the modes from either form in which a catalog describes a CSV.
func installModes(b catalog.Bundle) (modes []v1alpha1.InstallMode, known bool) {
	type spec struct {
		InstallModes []v1alpha1.InstallMode `json:"installModes"`
	}
	for _, property := range b.Properties {
		switch property.Type {
		case "olm.csv.metadata":
			var metadata spec
			if err := json.Unmarshal(property.Value, &metadata); err == nil {
				return metadata.InstallModes, true
			}
		case "olm.bundle.object":
			var encoded struct{ Data []byte }
			var object struct {
				Kind string
				Spec spec
			}
			if err := json.Unmarshal(property.Value, &encoded); err != nil {
				continue
			}
			if err := json.Unmarshal(encoded.Data, &object); err != nil {
				continue
			}
			if object.Kind == v1alpha1.ClusterServiceVersionKind {
				return object.Spec.InstallModes, true
			}
		}
	}
	return nil, false
}
