package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/kindcfg"
)

func kindConfigFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "config", TakesFile: true,
			Usage: "start from the kind config in `FILE`, or - for standard input",
		},
		&cli.IntFlag{Name: "workers", Usage: "add `N` worker nodes"},
	}
}

// kindConfig returns the config that kindConfigFlags describe.
func kindConfig(inv *invocation) (*kindcfg.Config, error) {
	path := inv.flags.String("config")
	text, err := readKindConfig(path, inv.streams.In)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	// The usual cause is a failed command that was to write it.
	if path != "" && len(bytes.TrimSpace(text)) == 0 {
		inv.log.Warnf("the kind config %s is empty, so kind's default is used", path)
	}
	config, err := kindcfg.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the kind config %s: %w", path, err)
	}
	if len(config.Legacy().Mirrors) > 0 {
		inv.log.Info("Note: the config's registry.mirrors became hosts.toml entries, which nodes try after kreg, " +
			"and not at all while it is offline or has pins. " +
			"To cache from such a mirror, list it under upstreams: in kreg.yaml.")
	}
	if inv.flags.IsSet("workers") {
		if err := config.SetWorkers(inv.flags.Int("workers")); err != nil {
			return nil, usageErrorf("--workers: %w", err)
		}
	}
	return config, nil
}

// readKindConfig reads no more than it takes to find that a file is too large.
func readKindConfig(path string, stdin io.Reader) ([]byte, error) {
	switch path {
	case "":
		return nil, nil
	case "-":
		return io.ReadAll(io.LimitReader(stdin, kindcfg.MaxSize+1))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, kindcfg.MaxSize+1))
}
