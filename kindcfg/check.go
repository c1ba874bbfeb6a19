package kindcfg

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

func checkSyntax(data []byte) error {
	if line := yamlfile.ConflictLine(data); line > 0 {
		return fmt.Errorf("line %d: a merge conflict marker; resolve the conflict", line)
	}
	for _, err := range yamlfile.Documents(data) {
		if err != nil {
			return err
		}
	}
	return nil
}

// checkCluster returns all that is wrong with a Cluster, each with its line.
// refusal is the error of kind's own decoding, which gives no hints.
func checkCluster(file *yamlfile.File, refusal error) error {
	var cluster v1alpha4.Cluster
	file.Decode(&cluster)
	if cluster.APIVersion != apiVersion {
		message := fmt.Sprintf("apiVersion is %q, and kind reads %s", cluster.APIVersion, apiVersion)
		return withLine(yamlfile.Problem{Line: file.At("apiVersion", "").Line, Message: message})
	}
	checkChoices(file, cluster)
	problems, _ := errors.AsType[yamlfile.Problems](file.Err())
	if len(problems) == 0 {
		return explainRefusal(refusal)
	}
	var all []error
	for _, problem := range problems {
		all = append(all, withLine(problem))
	}
	return errors.Join(all...)
}

// withLine spells a problem without its file, which only the caller knows.
func withLine(problem yamlfile.Problem) error {
	message := problem.Message
	if problem.Path != "" {
		message = problem.Path + ": " + message
	}
	if problem.Line == 0 {
		return errors.New(message)
	}
	return fmt.Errorf("line %d: %s", problem.Line, message)
}

// checkChoices checks the values that kind refuses with no line, some only as it makes the cluster.
func checkChoices(file *yamlfile.File, cluster v1alpha4.Cluster) {
	checkChoice(file, "networking.ipFamily", cluster.Networking.IPFamily,
		v1alpha4.IPv4Family, v1alpha4.IPv6Family, v1alpha4.DualStackFamily)
	checkChoice(file, "networking.kubeProxyMode", cluster.Networking.KubeProxyMode,
		v1alpha4.IPTablesProxyMode, v1alpha4.IPVSProxyMode, v1alpha4.NFTablesProxyMode, "none")
	for i, node := range cluster.Nodes {
		path := fmt.Sprintf("nodes[%d]", i)
		checkChoice(file, path+".role", node.Role, v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole)
		for j, mount := range node.ExtraMounts {
			checkChoice(file, fmt.Sprintf("%s.extraMounts[%d].propagation", path, j), mount.Propagation,
				v1alpha4.MountPropagationNone, v1alpha4.MountPropagationHostToContainer,
				v1alpha4.MountPropagationBidirectional)
		}
		for j, port := range node.ExtraPortMappings {
			protocol := v1alpha4.PortMappingProtocol(strings.ToUpper(string(port.Protocol)))
			checkChoice(file, fmt.Sprintf("%s.extraPortMappings[%d].protocol", path, j), protocol,
				v1alpha4.PortMappingProtocolTCP, v1alpha4.PortMappingProtocolUDP, v1alpha4.PortMappingProtocolSCTP)
		}
	}
}

func checkChoice[T ~string](file *yamlfile.File, path string, value T, choices ...T) {
	if value == "" || slices.Contains(choices, value) {
		return
	}
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	file.Problemf(path, "%q is not one of %s", value, strings.Join(words, ", "))
}

// refusalHints restate what kind refuses although kreg.yaml would allow it.
var refusalHints = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile("cannot unmarshal !!str (`.*`) into (int|bool).*"), "kind takes no quotes around $1; remove them"},
	{regexp.MustCompile(`cannot unmarshal .* into \[\].*`), `kind takes a list here; write "- item" lines`},
	{regexp.MustCompile(`field (\S+) not found in .*`), `kind has no key "$1"; remove it`},
}

func explainRefusal(refusal error) error {
	mismatch, ok := errors.AsType[*yaml.TypeError](refusal)
	if !ok {
		return refusal
	}
	message := strings.Join(mismatch.Errors, "\n")
	for _, known := range refusalHints {
		message = known.pattern.ReplaceAllString(message, known.hint)
	}
	return errors.New(message)
}
