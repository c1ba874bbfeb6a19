package project

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/distribution/reference"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

func (p *Project) validate(file *yamlfile.File) {
	if p.Port < 0 || p.Port > 65535 {
		file.Problemf("port", "%d is not a port; use one from 1 to 65535", p.Port)
	}
	for host, upstream := range p.Upstreams {
		validateHost(file, "upstreams."+host, host)
		validateUpstream(file, "upstreams."+host, upstream)
	}
	for i, host := range p.Direct {
		validateHost(file, fmt.Sprintf("direct[%d]", i), host)
	}
	if p.Parent != nil && *p.Parent == (Upstream{}) {
		p.Parent = nil // As "parent: ${KREG_PARENT:-}" gives outside CI.
	}
	if p.Parent != nil {
		if p.Parent.URL == "" {
			file.Problemf("parent", "has no url; add the address of the shared registry")
		}
		validateUpstream(file, "parent", *p.Parent)
	}
	for i, name := range p.CAFiles {
		if name == "" {
			file.Problemf(fmt.Sprintf("caFiles[%d]", i), "is empty; name a PEM file")
		}
	}
	for i, name := range p.StandIns {
		validateName(file, fmt.Sprintf("standIns[%d]", i), name)
	}
	for i, pattern := range p.ExpectMissing {
		validatePattern(file, fmt.Sprintf("expectMissing[%d]", i), pattern)
	}
	validateImages(file, p.Images)
}

func validatePattern(file *yamlfile.File, path, pattern string) {
	if strings.Trim(pattern, "*") == "" || strings.ContainsFunc(pattern, unicode.IsSpace) {
		file.Problemf(path, "%q is not a pattern for some names; write one like quay.io/org/no-such-*", pattern)
	}
}

func validateHost(file *yamlfile.File, path, host string) {
	ref, err := reference.ParseNormalizedNamed(host + "/a/b")
	if err != nil || reference.Path(ref) != "a/b" || strings.Contains(host, "/") {
		file.Problemf(path, "%q is not a registry host; "+
			"write it as in an image name, such as quay.io or registry.example.com:5000", host)
	}
}

func validateUpstream(file *yamlfile.File, path string, u Upstream) {
	if u.URL != "" {
		validateURL(file, path+".url", u.URL)
	}
	switch {
	case u.Credentials != "" && u.Credentials != DockerCredentials:
		const advice = "for a user name and password, use usernameEnv and passwordEnv"
		file.Problemf(path+".credentials", "can only be %q; %s", DockerCredentials, advice)
	case u.Credentials != "" && u.UsernameEnv+u.PasswordEnv != "":
		file.Problemf(path+".credentials", "cannot be used with usernameEnv and passwordEnv; keep one way")
	case (u.UsernameEnv == "") != (u.PasswordEnv == ""):
		file.Problemf(path, "needs both usernameEnv and passwordEnv; add the missing one")
	case u.UsernameEnv != "" && (!isVariableName(u.UsernameEnv) || !isVariableName(u.PasswordEnv)):
		file.Problemf(path, "usernameEnv and passwordEnv take the names of variables, such as REGISTRY_TOKEN, without ${}")
	}
}

// validateURL does not quote the address back, since it may hold a password.
func validateURL(file *yamlfile.File, path, address string) {
	parsed, err := url.Parse(address)
	isHTTP := err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
	switch {
	case !isHTTP:
		file.Problemf(path, "is not an http or https URL; write one like https://mirror.example.com")
	case parsed.User != nil:
		file.Problemf(path, "holds credentials; name them with usernameEnv and passwordEnv instead")
	}
}

// validateName returns nil if name is not an image name.
func validateName(file *yamlfile.File, path, name string) reference.Named {
	ref, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		file.Problemf(path, "%q is not an image name (%v); write one like quay.io/org/app:v1", name, err)
		return nil
	}
	return ref
}
