// Command startup measures kreg up beside docker run; kreg cluster create and kind
// under kreg run beside plain kind; and the way from an export to a Ready pod. It
// needs docker, kind and kubectl, and makes a registry and clusters of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/kreg-dev/kreg/bench/internal/shell"
	"github.com/kreg-dev/kreg/bench/internal/trial"
)

const name = "kreg-bench-startup"

type commands = trial.Commands

// bench is one run's configuration.
type bench struct {
	shell.Shell
	nodeImage, base string
	rounds          int
}

func main() {
	var b bench
	kreg := flag.String("kreg", "bin/kreg", "the kreg to measure")
	flag.StringVar(&b.nodeImage, "image", defaults.Image, "the node image, which the engine must have")
	flag.StringVar(&b.base, "base", "busybox", "an image with sleep, which the engine must have for the offline part")
	port := flag.Int("port", 15501, "a free port for the registry")
	flag.IntVar(&b.rounds, "rounds", 5, "how many times each case runs")
	only := flag.String("only", "up,create,offline", "the `parts` to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.measure(ctx, *kreg, *port, strings.Split(*only, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) measure(ctx context.Context, kreg string, port int, names []string) (err error) {
	b.Shell, err = shell.New(ctx, kreg, port)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.Dir)
	defer func() {
		cleanupErr := b.RunAll(context.Background(), deleteCluster(), b.down())
		err = errors.Join(err, cleanupErr)
	}()
	parts := map[string]func(context.Context) error{"up": b.up, "create": b.create, "offline": b.offline}
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		if err := parts[name](ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) down() []string { return []string{b.Kreg, "down", "--purge"} }

func deleteCluster() []string { return []string{"kind", "delete", "cluster", "--name", name} }

func (b *bench) up(ctx context.Context) error {
	up := []string{b.Kreg, "up"}
	down := commands{{b.Kreg, "down"}} // With --purge, the image would go too.
	if err := b.Run(ctx, up...); err != nil {
		return err
	}
	inspect := b.Command(ctx, "docker", "inspect", "--format", "{{.Config.Image}}", fmt.Sprint("kreg-", b.Port))
	image, err := shell.Output(inspect)
	if err != nil {
		return err
	}
	// The peer starts the same container, and does not wait for it to answer.
	dockerRun := []string{
		"docker", "run", "-d", "--name", name, "--network", "kind", "-p", fmt.Sprintf("127.0.0.1:%d:5001", b.Port),
		image, "serve", "--data-dir", "/data",
	}
	remove := []string{"docker", "rm", "-f", name}
	return trial.Compare(ctx, b.Shell, b.rounds,
		trial.Trial{Label: "docker run -d", Before: down, Timed: commands{dockerRun}, Cleanup: commands{remove}},
		trial.Trial{Label: "kreg up, image present", Timed: commands{up}, Cleanup: down},
		trial.Trial{Label: "kreg up, image absent", Before: commands{{"docker", "rmi", image}}, Timed: commands{up}},
	)
}

func (b *bench) create(ctx context.Context) error {
	if err := b.Run(ctx, b.Kreg, "up"); err != nil {
		return err
	}
	byKind := []string{"kind", "create", "cluster", "--name", name, "--image", b.nodeImage}
	byKreg := []string{b.Kreg, "cluster", "create", "--name", name, "--image", b.nodeImage}
	underRun := append([]string{b.Kreg, "run"}, byKind...)
	return trial.Compare(ctx, b.Shell, b.rounds,
		trial.Trial{Label: "kind create cluster", Timed: commands{byKind}, Cleanup: commands{deleteCluster()}},
		trial.Trial{Label: "kreg cluster create", Timed: commands{byKreg}, Cleanup: commands{deleteCluster()}},
		trial.Trial{Label: "kind, under kreg run", Timed: commands{underRun}, Cleanup: commands{deleteCluster()}},
	)
}
