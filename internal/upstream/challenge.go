package upstream

import (
	"net/http"
	"regexp"
	"strings"
)

// challenge is what a WWW-Authenticate header asks for.
type challenge struct {
	scheme  string // "bearer", "basic", or "" for none
	realm   string
	service string
}

// challengePart is a scheme, or a parameter with a quoted or a bare value.
var (
	challengePart = regexp.MustCompile(`([\w-]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)
	quotedPair    = regexp.MustCompile(`\\(.)`)
)

// parseChallenge picks Bearer over Basic, and ignores other schemes.
func parseChallenge(header http.Header) challenge {
	var best challenge
	scheme := ""
	for _, m := range challengePart.FindAllStringSubmatch(strings.Join(header.Values("Www-Authenticate"), ","), -1) {
		key, value := strings.ToLower(m[1]), quotedPair.ReplaceAllString(m[3], "$1")+m[4]
		switch {
		case m[2] == "":
			scheme = key
			if scheme == "bearer" || scheme == "basic" && best.scheme == "" {
				best = challenge{scheme: scheme}
			}
		case scheme == "bearer" && key == "realm":
			best.realm = value
		case scheme == "bearer" && key == "service":
			best.service = value
		}
	}
	return best
}
