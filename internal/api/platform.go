package api

import "strings"

// ForOtherPlatform returns the name of a pin that differs from name only in its system or architecture, or "".
func ForOtherPlatform(pins []Item, name string) string {
	var pairs []string
	for _, word := range []string{
		"amd64", "x86_64", "x86-64", "x64", "arm64", "aarch64", "ppc64le", "s390x", "riscv64",
		"linux", "darwin", "macos", "osx", "windows",
	} {
		pairs = append(pairs, word, "*")
	}
	anyPlatform := strings.NewReplacer(pairs...)
	wanted := anyPlatform.Replace(strings.ToLower(name))
	if wanted == strings.ToLower(name) {
		return ""
	}
	for _, pin := range pins {
		if pin.Name != name && anyPlatform.Replace(strings.ToLower(pin.Name)) == wanted {
			return pin.Name
		}
	}
	return ""
}
