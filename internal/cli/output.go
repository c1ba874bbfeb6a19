package cli

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

// outputFlag returns -o. The first of formats is the default; with none they
// are text and json.
func outputFlag(formats ...string) cli.Flag {
	if len(formats) == 0 {
		formats = []string{"text", "json"}
	}
	choices := strings.Join(formats, ", ")
	return &cli.StringFlag{
		Name: "output", Aliases: []string{"o"}, Value: formats[0],
		Usage: "print as `FORMAT`: " + choices,
		Action: func(_ *cli.Context, format string) error {
			if !slices.Contains(formats, format) {
				return usageErrorf("there is no output format %q; choose from: %s", format, choices)
			}
			return nil
		},
	}
}

// printResult writes result as JSON under -o json, and otherwise calls text
// with a writer that aligns tab-separated columns.
func printResult[T any](inv *invocation, result T, text func(w io.Writer)) error {
	if inv.flags.String("output") == "json" {
		encoder := json.NewEncoder(inv.streams.Out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	table := tabwriter.NewWriter(inv.streams.Out, 0, 0, 2, ' ', 0)
	text(table)
	return table.Flush()
}
