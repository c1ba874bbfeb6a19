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
	"github.com/kreg-dev/kreg/internal/cluster/podwiring"
)

// Paths on a node, as they are in a tar of its root.
const (
	configPath = "etc/containerd/config.toml"
	hostsPath  = "etc/containerd/certs.d/"
	// recordPrefix, a port and ".json" make the file that says how the node is wired.
	recordPrefix = "etc/containerd/kreg-"
	// mountedRecordName is that file in a mounted folder of hosts.
	mountedRecordName = "kreg.json"
	mountedRecordPath = hostsPath + mountedRecordName
	noProxyPath       = "etc/systemd/system/containerd.service.d/kreg-no-proxy.conf"
)

func (m *Manager) recordPath() string {
	return fmt.Sprintf("%s%d.json", recordPrefix, m.Registry.Home().Port)
}

// files are contents by path.
type files map[string][]byte

// Files are moved by exec, since bind mounts do not work on a remote engine.
const (
	readScript = `cd / && tar -chf - --hard-dereference --ignore-failed-read ` +
		configPath + ` ` + hostsPath + ` ` + recordPrefix + `*.json ` + noProxyPath + ` ` + podwiring.Patterns

	// A folder that is mounted from outside is shared with other clusters, and may
	// be the user's own, so the node gets a copy in its place. Each file arrives
	// by a rename, since containerd and other kregs may read it at any moment.
	writeScript = `set -ef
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
stage=$(mktemp -d /etc/kreg-XXXXXX)
written=$(tar -xvmf - -C "$stage")
for file in $written; do
	mkdir -p "${file%/*}"
	mv -f "$stage/$file" "$file"
done
rm -r "$stage"`

	// adoptScript copies the folders that config_path named into kreg's.
	adoptScript = `mkdir -p ` + containerd.HostsDir + `
for dir; do
	[ ! -d "$dir" ] || cp -RLn "$dir/." ` + containerd.HostsDir + `
done
true`
)

// shell runs a shell script on a node. Its arguments stay text.
func (m *Manager) shell(ctx context.Context, node Node, script string, stdin []byte, args ...string) ([]byte, error) {
	command := append([]string{"sh", "-c", script, "sh"}, args...)
	return m.Exec(ctx, node, stdin, command...)
}

// readFiles returns the files of a node that wiring may change.
func (m *Manager) readFiles(ctx context.Context, node Node) (files, error) {
	archive, err := m.shell(ctx, node, readScript, nil)
	if err != nil {
		return nil, fmt.Errorf("reading containerd's configuration: %w", err)
	}
	return unpack(archive)
}

func (m *Manager) writeFiles(ctx context.Context, node Node, write files, remove []string) error {
	archive, err := pack(write)
	if err != nil {
		return err
	}
	if _, err := m.shell(ctx, node, writeScript, archive, remove...); err != nil {
		return fmt.Errorf("writing containerd's configuration: %w", err)
	}
	return nil
}

// adoptHosts copies the files of a node's other config_path folders into kreg's.
func (m *Manager) adoptHosts(ctx context.Context, node Node, dirs []string) error {
	// The empty write makes the folder the node's own before it is added to.
	if err := m.writeFiles(ctx, node, nil, nil); err != nil {
		return err
	}
	_, err := m.shell(ctx, node, adoptScript, nil, dirs...)
	return err
}

func unpack(archive []byte) (files, error) {
	found := files{}
	r := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, fmt.Errorf("reading the archive of containerd's configuration: %w", err)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		found[header.Name], err = io.ReadAll(r)
		if err != nil {
			return nil, fmt.Errorf("reading /%s: %w", header.Name, err)
		}
	}
}

func pack(content files) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content[name]))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(content[name]); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}
