package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/internal/base/parallel"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// peersAtOnce is how many of a peer's commands run side by side.
	peersAtOnce = 4
)

// puller fetches all of a lock from nothing, and returns how long that took.
type puller struct {
	name string
	pull func() (time.Duration, error)
}

// pull measures `kreg pull` of 30 images and 50 files from a distant host.
func (b bench) pull(ctx context.Context, sh shell.Shell) error {
	o, err := startOrigin(sh.Dir, link{delay: 50 * time.Millisecond, rate: 10 * mib})
	if err != nil {
		return err
	}
	defer o.Close()
	if err := o.addUsualLock(); err != nil {
		return err
	}
	if err := o.writeLock(ctx, sh.Dir); err != nil {
		return err
	}
	crane, err := exec.LookPath(b.crane)
	if err != nil {
		return err
	}
	crane, err = filepath.Abs(crane)
	if err != nil {
		return err
	}
	byCrane := func(image, to string) []string { return []string{crane, "pull", "--format=oci", image, to} }
	bySkopeo := func(image, to string) []string {
		return []string{"skopeo", "--insecure-policy", "copy", "--quiet", "docker://" + image, "dir:" + to}
	}
	title := fmt.Sprintf("30 images and 50 files, %d MiB", o.size/mib)
	return b.comparePulls(title, []puller{
		{"kreg pull", func() (time.Duration, error) { return pullByKreg(ctx, sh) }},
		{"crane pull and curl", func() (time.Duration, error) { return pullByPeer(ctx, sh, o, byCrane) }},
		{"skopeo copy and curl", func() (time.Duration, error) { return pullByPeer(ctx, sh, o, bySkopeo) }},
	})
}

// addUsualLock adds what suites lock: most are small, and a few are most of the bytes.
func (o *origin) addUsualLock() error {
	var failures []error
	for i := range int64(30) {
		program := (2 + i%10) * mib
		if i%10 == 4 {
			program = 48 * mib
		}
		failures = append(failures, o.addImage(64*kib, mib, program))
	}
	for i := range int64(50) {
		size := (1 + i) * 8 * kib
		if i%25 == 12 {
			size = 24 * mib
		}
		failures = append(failures, o.addFile(size))
	}
	return errors.Join(failures...)
}

// comparePulls interleaves the pullers, and prints each one's time beside the first's.
func (b bench) comparePulls(title string, pullers []puller) error {
	seconds := make([][]float64, len(pullers))
	for range b.rounds {
		for i, p := range pullers {
			took, err := p.pull()
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			seconds[i] = append(seconds[i], took.Seconds())
		}
	}
	fmt.Println(title)
	for i, p := range pullers {
		fmt.Printf("  %-22s %5.1f s (%.1f to %.1f)  %.1f× kreg's time\n",
			p.name, median(seconds[i]), slices.Min(seconds[i]), slices.Max(seconds[i]), median(seconds[i])/median(seconds[0]))
	}
	return nil
}

func pullByKreg(ctx context.Context, sh shell.Shell) (took time.Duration, err error) {
	_, err = withDaemon(ctx, sh, func() error {
		began := time.Now()
		err := sh.Run(ctx, sh.Kreg, "pull")
		took = time.Since(began)
		return err
	})
	return took, err
}

// pullByPeer leaves the files to curl, which does not check them.
func pullByPeer(
	ctx context.Context, sh shell.Shell, o *origin, command func(image, to string) []string,
) (time.Duration, error) {
	dir, err := os.MkdirTemp(sh.Dir, "peer")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	ca := filepath.Join(sh.Dir, originCA)
	direct := strings.NewReplacer(originHost, o.Listener.Addr().String())
	var commands [][]string
	for i, ref := range o.lock.Images {
		image := direct.Replace(ref.Repository) + "@" + ref.Digest
		commands = append(commands, command(image, filepath.Join(dir, fmt.Sprint("image", i))))
	}
	for i, file := range o.lock.SortedItems() {
		to := filepath.Join(dir, fmt.Sprint("file", i))
		commands = append(commands, []string{"curl", "-fsS", "--cacert", ca, "-o", to, direct.Replace(file.Name)})
	}

	began := time.Now()
	_, failures := parallel.Map(peersAtOnce, commands, func(args []string) (string, error) {
		cmd := sh.Command(ctx, args...)
		cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+ca, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
		return shell.Output(cmd)
	})
	return time.Since(began), errors.Join(failures...)
}
