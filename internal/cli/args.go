package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// arrange puts args in the one order that urfave/cli reads: command, flags,
// arguments. That library stops looking for flags at the first argument.
func arrange(commands []*cli.Command, args []string) ([]string, error) {
	var path, flags, operands []string
	known := globalFlags("")
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			operands = append(operands, args[i+1:]...)
			i = len(args)
		case len(path) == 0 && arg == "--version":
			return []string{"version"}, nil
		case len(path) == 0 && arg == "help":
			flags = append(flags, "--help")
		case len(arg) > 1 && arg[0] == '-':
			flags = append(flags, arg)
			if takesValue(known, arg) {
				if i++; i == len(args) {
					return nil, usageErrorf("%s needs a value", arg)
				}
				flags = append(flags, args[i])
			}
		case len(commands) > 0:
			at := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) })
			if at < 0 {
				return nil, unknownCommand(path, commands, arg)
			}
			path, known, commands = append(path, arg), commands[at].Flags, commands[at].Subcommands
		case slices.Equal(path, []string{runCommandName}):
			operands = args[i:]
			i = len(args)
		default:
			operands = append(operands, arg)
		}
	}
	switch {
	case slices.Contains(flags, "--help") || slices.Contains(flags, "-h"):
		return append(path, "--help"), nil
	case len(commands) > 0 && len(path) > 0:
		return nil, usageErrorf("kreg %s needs one of: %s", strings.Join(path, " "), commandNames(commands))
	case len(operands) == 0:
		return slices.Concat(path, flags), nil
	}
	return slices.Concat(path, flags, []string{"--"}, operands), nil
}

// takesValue reports whether arg is a flag whose value is the next argument.
func takesValue(known []cli.Flag, arg string) bool {
	name := strings.TrimLeft(arg, "-")
	for _, flag := range known {
		if documented, ok := flag.(cli.DocGenerationFlag); ok && slices.Contains(flag.Names(), name) {
			return documented.TakesValue()
		}
	}
	return false
}

func unknownCommand(path []string, commands []*cli.Command, arg string) error {
	parent := strings.Join(append([]string{"kreg"}, path...), " ")
	return usageErrorf("%s has no command %q; it has: %s", parent, arg, commandNames(commands))
}

func commandNames(commands []*cli.Command) string {
	var names []string
	for _, command := range commands {
		if !command.Hidden {
			names = append(names, command.Name)
		}
	}
	return strings.Join(names, ", ")
}
