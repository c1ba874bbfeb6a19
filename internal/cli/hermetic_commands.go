package cli

import "github.com/urfave/cli/v2"

// hermeticCommands record, pin and replay pulls.
func hermeticCommands() []*cli.Command {
	return []*cli.Command{reportCommand(), lockCommand(), pullCommand(), exportCommand(), importCommand(), relayCommand()}
}
