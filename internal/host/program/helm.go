package program

import (
	"regexp"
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
	host, _, _ := strings.Cut(rest, "/")
	if isOCI && imageref.IsLoopback(host) {
		return []string{"--plain-http"}
	}
	return nil
}

// helmMessages matches what helm's registry client says of each chart that it
// pulls. Helm 4.2.1 moved that from standard error to the start of standard
// output. A name with an underscore gets a paragraph of explanation as well.
var helmMessages = regexp.MustCompile(`\A(?:` +
	`Pulled: \S+\r?\nDigest: \S+\r?\n` +
	`(?:\S+ contains an underscore\.\r?\n(?s:.*?)when pulling from a registry\.\r?\n)?` +
	`)+`)

func withoutHelmMessages(stdout []byte) []byte {
	return stdout[len(helmMessages.Find(stdout)):]
}

// lastHelmError drops what comes before helm's last error, which is warnings and
// that error again. Other programs' text has no such line, and stays whole.
func lastHelmError(stderr string) string {
	const prefix = "Error: "
	at := strings.LastIndex("\n"+stderr, "\n"+prefix)
	if at < 0 {
		return stderr
	}
	return stderr[at+len(prefix):]
}
