package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/semver"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/program"
)

// `kind load` reads the configuration of a node's containerd. From 2.3 on that has
// version 4, which kind knows from 0.32 on.
const (
	newConfigVersion = 4
	firstKindForIt   = "v0.32"
)

// checkKind warns of a kind program that is too old for the nodes. kreg has its
// own kind, so only the user's scripts would find out.
func (d *Doctor) checkKind(ctx context.Context) Finding {
	if _, err := exec.LookPath("kind"); err != nil || d.Clusters.Engine == nil {
		return Finding{}
	}
	const remedy = "use `kreg load`, install kind 0.32 or later, or choose an older node image with --image"
	version, err := kindVersion(ctx)
	if err != nil {
		return warning("cannot tell whether `kind load` works: %v", err).remedy(remedy)
	}
	if semver.Compare(semver.MajorMinor(version), firstKindForIt) >= 0 {
		return ok("%s can load images into kreg's default node image", version)
	}
	if len(d.found) == 0 {
		return warning("`kind load` from %s fails on kreg's default node image", version).remedy(remedy)
	}
	for _, c := range d.found {
		configVersion, err := d.containerdConfigVersion(ctx, c.Nodes[0])
		if err != nil {
			return warning("cannot tell whether `kind load` from %s works on %s: %v", version, c.Name, err).remedy(remedy)
		}
		if configVersion >= newConfigVersion {
			return warning("`kind load` from %s fails on %s with \"unknown containerd config version: %d\"",
				version, c.Name, configVersion).remedy(remedy)
		}
	}
	return ok("%s can load images into %s", version, names(d.found))
}

// kindVersion returns that of the kind program, such as v0.31.0.
func kindVersion(ctx context.Context) (string, error) {
	out, err := program.Output(ctx, "kind", "version")
	if err != nil {
		return "", err
	}
	// kind v0.31.0 go1.25.5 linux/amd64
	fields := strings.Fields(string(out))
	at := slices.IndexFunc(fields, semver.IsValid)
	if at < 0 {
		return "", fmt.Errorf("`kind version` printed %q", out)
	}
	return fields[at], nil
}

// containerdConfigVersion asks as `kind load` does.
func (d *Doctor) containerdConfigVersion(ctx context.Context, node cluster.Node) (int, error) {
	dump, err := d.Clusters.Exec(ctx, node, nil, "containerd", "config", "dump")
	if err != nil {
		return 0, fmt.Errorf("node %s: %w", node.Name, err)
	}
	var config struct {
		Version int `toml:"version"`
	}
	if err := toml.Unmarshal(dump, &config); err != nil {
		return 0, fmt.Errorf("reading the configuration of containerd on %s: %w", node.Name, err)
	}
	return config.Version, nil
}
