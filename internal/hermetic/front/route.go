package front

import (
	"encoding/json"
	"net/http"
	"regexp"
)

var versionPrefix = regexp.MustCompile(`^/v[0-9][0-9A-Za-z.-]*/`)

// Path returns a request's path without the API's version: "/containers/create".
func Path(r *http.Request) string { return versionPrefix.ReplaceAllString(r.URL.Path, "/") }

// Fail answers as the engine does, so that a client shows the error's text.
func Fail(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Message string `json:"message"`
	}{"kreg: " + err.Error()})
}
