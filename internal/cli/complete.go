package cli

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// completeCommand is what the completion scripts call, with the words before
// the cursor as arguments. When it prints nothing, they offer file names.
func completeCommand() *cli.Command {
	return &cli.Command{
		Name:   "__complete",
		Hidden: true,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "word"}},
		Action: action(atLeast(0), runComplete),
	}
}

func runComplete(_ context.Context, inv *invocation) error {
	word := inv.flags.String("word")
	for _, candidate := range candidates(newApp(inv.streams), inv.args, word) {
		if strings.HasPrefix(candidate, word) {
			fmt.Fprintln(inv.streams.Out, candidate)
		}
	}
	return nil
}

// candidates returns what may follow words, each with a description after a tab.
func candidates(app *cli.App, words []string, word string) []string {
	command := &cli.Command{Flags: app.Flags, Subcommands: app.Commands}
	for i := 0; i < len(words); i++ {
		if words[i] == "--" {
			return nil
		}
		if strings.HasPrefix(words[i], "-") && takesValue(command.Flags, words[i]) {
			i++ // the value
			if i == len(words) {
				return flagChoices(command.Flags, strings.TrimLeft(words[i-1], "-"))
			}
		} else if sub := command.Command(words[i]); sub != nil {
			command = sub
		} else if command.Name == runCommandName {
			return nil // The rest is another program's.
		}
	}

	var all []string
	if strings.HasPrefix(word, "-") {
		for _, flag := range command.VisibleFlags() {
			all = append(all, "--"+flag.Names()[0]+"\t"+strings.ReplaceAll(flagUsage(flag), "`", ""))
		}
		return append(all, "--help\tshow help")
	}
	for _, sub := range command.VisibleCommands() {
		all = append(all, sub.Name+"\t"+sub.Usage)
	}
	if regexp.MustCompile(`^[a-z]+(\|[a-z]+)+$`).MatchString(command.ArgsUsage) {
		return strings.Split(command.ArgsUsage, "|")
	}
	return all
}

// flagChoices returns the values that a flag's help lists, as in "FORMAT: text, json".
func flagChoices(flags []cli.Flag, name string) []string {
	at := slices.IndexFunc(flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
	listed := regexp.MustCompile(`: ([a-z-]+(?:(?:, | or )[a-z-]+)+)$`).FindStringSubmatch(flagUsage(flags[at]))
	if listed == nil {
		return nil
	}
	return strings.Split(strings.ReplaceAll(listed[1], " or ", ", "), ", ")
}

func flagUsage(flag cli.Flag) string {
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		return documented.GetUsage()
	}
	return ""
}
