package fetch

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Host returns u's host as upstreams: and direct: spell it: in lower case, and without its scheme's usual port.
func Host(u *url.URL) string {
	usualPort := ":443"
	if u.Scheme == "http" {
		usualPort = ":80"
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}

// Name returns the one spelling of an address that may be recorded. It lacks a login, and the
// parameters that hold a token or make up a signature; hadSecret says whether there were any.
func Name(u *url.URL) (name string, hadSecret bool) {
	name = withoutQuery(u)
	if u.RawQuery == "" {
		return name, u.User != nil
	}
	parameters := strings.Split(u.RawQuery, "&")
	isSigned := slices.ContainsFunc(parameters, isSecretParameter)
	if isSigned {
		parameters = slices.DeleteFunc(parameters, isSecretParameter)
		parameters = slices.DeleteFunc(parameters, isPartOfSignature)
	}
	if len(parameters) > 0 {
		name += "?" + strings.Join(parameters, "&")
	}
	return name, isSigned || u.User != nil
}

func withoutQuery(u *url.URL) string {
	return u.Scheme + "://" + Host(u) + "/" + strings.TrimPrefix(u.EscapedPath(), "/")
}

func parameterName(parameter string) string {
	name, _, _ := strings.Cut(parameter, "=")
	if unescaped, err := url.QueryUnescape(name); err == nil {
		name = unescaped
	}
	return strings.ToLower(name)
}

func isSecretParameter(parameter string) bool {
	name := parameterName(parameter)
	return soundsSecret(name) || slices.Contains([]string{"sig", "jwt", "code", "pass", "pwd", "hmac", "sas"}, name)
}

// isPartOfSignature knows the parameters that S3, Cloud Storage, CloudFront and Azure sign an
// address with. They differ each time, and say nothing of the content.
func isPartOfSignature(parameter string) bool {
	name := parameterName(parameter)
	if strings.HasPrefix(name, "x-amz-") || strings.HasPrefix(name, "x-goog-") {
		return true
	}
	return slices.Contains([]string{
		"expires", "policy", "key-pair-id", "googleaccessid", "awsaccesskeyid",
		"se", "sp", "spr", "sr", "st", "sv", "ske", "skoid", "sks", "skt", "sktid", "skv",
	}, name)
}

// soundsSecret judges the name, in lower case, of a header or a parameter.
func soundsSecret(name string) bool {
	endings := []string{"key", "auth", "authorization", "session", "sessionid"}
	if slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return true
	}
	words := []string{"token", "secret", "passw", "signature", "credential", "cookie", "x-jfrog-art-api"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// HasCredentials reports whether a request's header holds a login, a token or a cookie.
func HasCredentials(header http.Header) bool {
	for name := range header {
		if soundsSecret(strings.ToLower(name)) {
			return true
		}
	}
	return false
}

func withoutCredentials(header http.Header) http.Header {
	kept := http.Header{}
	for name, values := range header {
		if !soundsSecret(strings.ToLower(name)) {
			kept[name] = values
		}
	}
	return kept
}
