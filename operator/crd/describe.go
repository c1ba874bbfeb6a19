package crd

import (
	"encoding/json"
	"strings"
)

// describeBranches writes the branches of a keyword such as oneOf as a schema's
// author would, in flow style, and cuts a long one short.
func describeBranches(branches []schema) string {
	const longest = 120
	unquote := strings.NewReplacer(`":`, ": ", `,"`, ", ", `"`, "")
	texts := make([]string, len(branches))
	for i, branch := range branches {
		encoded, _ := json.Marshal(branch) // A schema holds only what JSON can.
		text := []rune(unquote.Replace(string(encoded)))
		if len(text) > longest {
			text = append(text[:longest], []rune("...}")...)
		}
		texts[i] = string(text)
	}
	return list(texts)
}
