package catalog

import (
	"fmt"
	"strings"
)

// Problem is one reason for which opm would refuse a catalog. Channel and
// Bundle are set when the fault lies in one.
type Problem struct {
	Package string `json:"package"`
	Channel string `json:"channel,omitempty"`
	Bundle  string `json:"bundle,omitempty"`
	Message string `json:"message"`
}

// String gives the place and the message on one line.
func (p Problem) String() string {
	place := fmt.Sprintf("package %q", p.Package)
	if p.Channel != "" {
		place += fmt.Sprintf(", channel %q", p.Channel)
	}
	if p.Bundle != "" {
		place += fmt.Sprintf(", bundle %q", p.Bundle)
	}
	return place + ": " + p.Message
}

// Problems is the error of an invalid catalog.
type Problems []Problem

// Error returns a line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
