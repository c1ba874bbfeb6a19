package program

import (
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// HelmValues returns the flag that gives helm a file of values. helm reads it as a
// line of CSV.
func HelmValues(file string) string {
	return `--values="` + strings.ReplaceAll(file, `"`, `""`) + `"`
}

// HelmTransport returns the flags by which helm reaches a chart. A registry on
// this machine, such as kreg, speaks plain HTTP.
func HelmTransport(chart string) []string {
	rest, isOCI := strings.CutPrefix(chart, "oci://")
	if host, _, _ := strings.Cut(rest, "/"); isOCI && imageref.IsLoopback(host) {
		return []string{"--plain-http"}
	}
	return nil
}
