package criconfig

import (
	"strings"

	"github.com/kreg-dev/kreg/containerd"
)

// Append does the job of [Configure] by adding lines to a config.toml, whose own
// text stays as it is. It reports false for a file that needs more than that, or nothing.
func Append(text string) (string, bool) {
	for _, plugin := range []string{criPlugin, imagesPlugin} {
		longer := text + "\n" + strings.Replace(containerd.ConfigPatch, criPlugin, plugin, 1)
		edit, err := Configure(longer)
		if err == nil && edit.TOML == longer && len(edit.Dirs) == 1 {
			return longer, true
		}
	}
	return "", false
}
