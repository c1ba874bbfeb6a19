package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/distribution/distribution/v3/registry/api/errcode"

	"github.com/kreg-dev/kreg/internal/api"
)

var errOtherSite = errors.New("kreg does not answer requests made by another site's page")

// admit refuses what a web page could make the user's browser send. kreg has no
// login, and even a GET can make it fetch and store an image.
func (s *Server) admit(r *http.Request) error {
	if name := hostName(r.Host); !isPrivateName(name) && !s.projects.AllowsHost(name) {
		return fmt.Errorf("kreg does not answer to the name %q, since any site could point such a name at this machine; "+
			"use an IP address, or start kreg with --allow-host or KREG_ALLOW_HOSTS", name)
	}
	if origin := r.Header["Origin"]; len(origin) > 0 && origin[0] != "http://"+r.Host && origin[0] != "https://"+r.Host {
		return errOtherSite
	}
	site := r.Header["Sec-Fetch-Site"]
	if len(site) == 0 || site[0] == "same-origin" || site[0] == "none" {
		return nil
	}
	if r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return nil // the user followed a link to the page
	}
	return errOtherSite
}

func hostName(hostPort string) string {
	if i := strings.LastIndexAny(hostPort, ":]"); i >= 0 && hostPort[i] == ':' {
		hostPort = hostPort[:i]
	}
	return strings.Trim(hostPort, "[]")
}

// isPrivateName reports whether name is one that public DNS cannot rebind.
func isPrivateName(name string) bool {
	if !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost") {
		return true
	}
	_, err := netip.ParseAddr(name)
	return err == nil
}

// refusal is an error in a form that the clients of both APIs can read.
type refusal struct {
	api.Error
	Errors []errcode.Error `json:"errors"`
}

func refuse(w http.ResponseWriter, status int, code errcode.ErrorCode, err error) {
	body := refusal{Error: api.Error{Message: err.Error()}, Errors: []errcode.Error{code.WithMessage(err.Error())}}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has left
}
