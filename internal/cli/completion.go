package cli

import (
	"context"
	"embed"

	"github.com/urfave/cli/v2"
)

//go:embed all:completions
var completionScripts embed.FS

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the completion script for a shell",
		ArgsUsage: "bash|zsh|fish|powershell",
		Description: `Add the line for your shell to its start-up file:

  source <(kreg completion bash)
  source <(kreg completion zsh)
  kreg completion fish | source
  kreg completion powershell | Out-String | Invoke-Expression`,
		Action: action(exactly(1), runCompletion),
	}
}

func runCompletion(_ context.Context, inv *invocation) error {
	files := map[string]string{"bash": "kreg.bash", "zsh": "_kreg", "fish": "kreg.fish", "powershell": "kreg.ps1"}
	file, known := files[inv.args[0]]
	if !known {
		return usageErrorf("there is no completion for %q; choose from: bash, zsh, fish, powershell", inv.args[0])
	}
	script, err := completionScripts.ReadFile("completions/" + file)
	if err == nil {
		_, err = inv.streams.Out.Write(script)
	}
	return err
}
