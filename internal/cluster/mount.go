package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/kindcfg"
)

// Mounted is the cluster's name in the pulls of nodes that mount their hosts.toml
// files. Those are written before kind names the cluster, and may serve several.
const Mounted = "(mounted)"

// Mounts reports whether the cluster's pulls may be recorded as [Mounted].
func (c Cluster) Mounts() bool {
	return slices.ContainsFunc(c.Nodes, func(node Node) bool { return node.hostsMount != "" })
}

// Mount makes config wire its nodes by itself, for a cluster that plain kind
// will make: it writes the hosts.toml files to a folder of this machine, and
// mounts that in every node. [Manager.Refresh] keeps the folder current. The
// registry need not be running.
func (m *Manager) Mount(ctx context.Context, config *kindcfg.Config, endpoint string) error {
	if runtime.GOOS == "windows" {
		return errors.New("a folder on Windows cannot have the colon of a registry's port in its name")
	}
	want, err := m.wiring(ctx, m.Project)
	if err != nil {
		want = containerd.Wiring{Host: m.Registry.Home().Host(), Project: m.Project, Fallback: true}
	}
	want.Endpoint = endpoint
	want.Legacy = config.Legacy()
	// Each project, and each config with mirrors or an address of its own, gets a folder.
	identity, err := json.Marshal(containerd.Wiring{Endpoint: want.Endpoint, Project: want.Project, Legacy: want.Legacy})
	if err != nil {
		return err
	}
	dir := filepath.Join(m.mountsDir(), fmt.Sprintf("%.6x", sha256.Sum256(identity)))
	if err := writeMount(dir, want); err != nil {
		return err
	}
	return config.MountHosts(dir)
}

func (m *Manager) mountsDir() string {
	return filepath.Join(m.State.Instance(m.Registry.Home().Port), "hosts")
}

// mountOf returns the folder of this registry's that a node mounts, if any.
func (m *Manager) mountOf(node Node) (dir string, ok bool) {
	// Docker Desktop reports the source under a prefix of its own.
	_, name, ok := strings.Cut(node.hostsMount, m.mountsDir()+"/")
	return filepath.Join(m.mountsDir(), name), ok
}

// readMount returns the wiring in a mounted folder. It is empty if the folder's
// record is missing or unreadable.
func readMount(dir string) containerd.Wiring {
	text, _ := os.ReadFile(filepath.Join(dir, mountedRecordName))
	wiring, _ := decodeRecord(text)
	return wiring
}

func (m *Manager) refreshMounts(ctx context.Context) error {
	entries, _ := os.ReadDir(m.mountsDir())
	for _, entry := range entries {
		dir := filepath.Join(m.mountsDir(), entry.Name())
		before := readMount(dir)
		if before.Endpoint == "" {
			continue
		}
		want, err := m.wiring(ctx, before.Project)
		if err != nil {
			return err
		}
		want.Endpoint = before.Endpoint
		want.Legacy = before.Legacy
		if err := writeMount(dir, want); err != nil {
			return err
		}
	}
	return nil
}

// writeMount changes dir in place, since nodes may have it mounted.
func writeMount(dir string, want containerd.Wiring) error {
	want.Cluster = Mounted
	content, err := want.Files()
	if err != nil {
		return err
	}
	content[mountedRecordName], err = encodeRecord(want)
	if err != nil {
		return err
	}
	for name, text := range content {
		if err := statedir.WriteFile(filepath.Join(dir, name), text); err != nil {
			return err
		}
	}
	return removeOtherHosts(dir, content)
}

// removeOtherHosts removes the folders of dir that have no hosts.toml in keep.
func removeOtherHosts(dir string, keep map[string][]byte) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var errs []error
	for _, entry := range entries {
		if entry.IsDir() && keep[entry.Name()+"/hosts.toml"] == nil {
			errs = append(errs, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(errs...)
}
