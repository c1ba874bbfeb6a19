package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
)

// recordClusters is how many clusters have fetched each file.
const recordClusters = 5

// largeRecord measures the commands that go through a whole record.
func (b bench) largeRecord(ctx context.Context, sh shell.Shell) error {
	project, err := filepath.EvalSymlinks(sh.Dir)
	if err != nil {
		return err
	}
	return b.compareSizes("Rows in the record", 2500, func(g *growth, rows int) error {
		if err := os.WriteFile(filepath.Join(project, "kreg.lock"), []byte("version: 1\n"), 0o600); err != nil {
			return err
		}
		kreg := client.Local(sh.Port).With(client.Session{Project: project})
		peak, err := withDaemon(ctx, sh, func() error {
			for batch := range slices.Chunk(newRows(rows), 500) {
				if err := kreg.AddPulls(ctx, batch); err != nil {
					return err
				}
			}
			return g.runAll(ctx, sh, "report", "lock", "report --check")
		})
		g.add("peak memory of the daemon, MiB", peak)
		return err
	})
}

func newRows(count int) []api.Pull {
	rows := make([]api.Pull, count)
	for i := range rows {
		address := fmt.Sprintf("https://%s/org/app/releases/download/v1.%d.0/install.yaml", originHost, i/recordClusters)
		file := api.Item{Kind: api.KindFile, Name: address, Digest: digest.FromString(address).String(), Size: 8 * kib}
		rows[i] = file.Pull(api.FromCache)
		rows[i].Cluster = fmt.Sprint("cluster", i%recordClusters)
	}
	return rows
}
