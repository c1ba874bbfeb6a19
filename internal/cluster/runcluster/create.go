package runcluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"

	"github.com/kreg-dev/kreg/internal/cluster"
)

// editDockerContainer returns a new description for a container, or nil to keep its own.
func (s *Set) editDockerContainer(body []byte) ([]byte, error) {
	var spec struct {
		Labels     map[string]string
		Env        []string
		HostConfig struct{ PortBindings nat.PortMap }
	}
	if json.Unmarshal(body, &spec) != nil {
		return nil, nil // The engine refuses it.
	}
	for port, bindings := range spec.HostConfig.PortBindings {
		for _, binding := range bindings {
			if err := s.checkPort(port.Proto(), binding.HostIP, binding.HostPort); err != nil {
				return nil, err
			}
		}
	}
	if !cluster.IsKindContainer(spec.Labels) {
		return nil, nil
	}
	return withField(body, "Env", s.withoutRunProxy(spec.Env))
}

// editPodmanContainer is editDockerContainer for podman's own API.
func (s *Set) editPodmanContainer(body []byte) ([]byte, error) {
	var spec struct {
		Labels       map[string]string `json:"labels"`
		Env          map[string]string `json:"env"`
		PortMappings []struct {
			HostIP   string `json:"host_ip"`
			HostPort int    `json:"host_port"`
			Protocol string `json:"protocol"`
		} `json:"portmappings"`
	}
	if json.Unmarshal(body, &spec) != nil {
		return nil, nil // The engine refuses it.
	}
	for _, port := range spec.PortMappings {
		if err := s.checkPort(cmp.Or(port.Protocol, "tcp"), port.HostIP, strconv.Itoa(port.HostPort)); err != nil {
			return nil, err
		}
	}
	if !cluster.IsKindContainer(spec.Labels) {
		return nil, nil
	}
	var list []string
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		list = append(list, name+"="+spec.Env[name])
	}
	env := map[string]string{}
	for _, variable := range s.withoutRunProxy(list) {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return withField(body, "env", env)
}

// withField replaces one field of a JSON object, and keeps those that kreg does not know.
func withField[T any](object []byte, name string, value T) ([]byte, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(object, &fields)
	if err != nil {
		return nil, err
	}
	fields[name], err = json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// checkPort refuses a container that would publish kreg's port, as the registry of
// kind's own script does. The engine would make it, and then fail to start it.
func (s *Set) checkPort(protocol, ip, port string) error {
	sameAddress := slices.Contains([]string{"", "0.0.0.0", "127.0.0.1"}, ip)
	if s.Port == 0 || port != strconv.Itoa(s.Port) || protocol != "tcp" || !sameAddress {
		return nil
	}
	return fmt.Errorf("this container would publish port %d, which kreg holds: free it with `kreg down --port %[1]d`, "+
		"and give kreg another with `kreg run --port %d COMMAND`, or with port: in kreg.yaml", s.Port, s.Port+1)
}
