package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/containerd"
)

// Paths on a node, as they are in a tar of its root.
const (
	configPath = "etc/containerd/config.toml"
	hostsPath  = "etc/containerd/certs.d/"
	// recordPrefix, a port and ".json" make the file that says how the node is wired.
	recordPrefix = "etc/containerd/kreg-"
	// mountedRecordPath is that file in a mounted folder of hosts.
	mountedRecordPath = hostsPath + "kreg.json"
	noProxyPath       = "etc/systemd/system/containerd.service.d/kreg-no-proxy.conf"
)

func (m *Manager) recordPath() string {
	return fmt.Sprintf("%s%d.json", recordPrefix, m.Registry.Home().Port)
}

// files are contents by path.
type files map[string][]byte

// Files are moved by exec, since bind mounts do not work on a remote engine.
const (
	readScript = `cd / && tar -chf - --hard-dereference --ignore-failed-read ` + configPath + ` ` + hostsPath + ` ` + recordPrefix + `*.json ` + noProxyPath

	// A folder that is mounted from outside is shared with other clusters, and may
	// be the user's own, so the node gets a copy in its place.
	writeScript = `set -e
dir=` + containerd.HostsDir + `
if mountpoint -q "$dir"; then
	copy=$(mktemp -d)
	cp -RL "$dir/." "$copy"
	umount -l "$dir"
	cp -R "$copy/." "$dir"
	rm -r "$copy"
fi
cd /
for stale; do
	rm -f "$stale"
	rmdir "${stale%/*}" 2>/dev/null || true
done
tar -xmf -`

	// adoptScript copies the folders that config_path named into kreg's.
	adoptScript = `mkdir -p ` + containerd.HostsDir + `; for dir; do [ ! -d "$dir" ] || cp -RLn "$dir/." ` + containerd.HostsDir + `; done; true`
)

// readFiles returns the files of a node that wiring may change.
func (m *Manager) readFiles(ctx context.Context, node Node) (files, error) {
	archive, err := m.Engine.Exec(ctx, node.Name, nil, "sh", "-c", readScript)
	if err != nil {
		return nil, fmt.Errorf("reading containerd's configuration: %w", err)
	}
	found := files{}
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			found[header.Name], err = io.ReadAll(r)
		}
		if err != nil {
			return nil, fmt.Errorf("reading containerd's configuration: %w", err)
		}
	}
}

func (m *Manager) writeFiles(ctx context.Context, node Node, write files, remove []string) error {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(write)) {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(write[name]))}); err != nil {
			return err
		}
		if _, err := w.Write(write[name]); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	if _, err := m.Engine.Exec(ctx, node.Name, archive.Bytes(), append([]string{"sh", "-c", writeScript, "sh"}, remove...)...); err != nil {
		return fmt.Errorf("writing containerd's configuration: %w", err)
	}
	return nil
}
