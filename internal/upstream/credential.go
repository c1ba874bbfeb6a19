package upstream

import "encoding/base64"

// Credential is a login, in the forms that Docker's configuration has. It goes
// to its registry and to the token service that this registry names, only.
type Credential struct {
	Username string
	Password string
	// IdentityToken is an OAuth refresh token.
	IdentityToken string
	// RegistryToken is a bearer token to use as it is.
	RegistryToken string
}

// String keeps a login out of logs.
func (Credential) String() string { return "REDACTED" }

// GoString keeps a login out of logs.
func (c Credential) GoString() string { return c.String() }

func (c Credential) isEmpty() bool { return c == Credential{} }

// basic returns the Authorization header for Basic authentication, or "".
func (c Credential) basic() string {
	if c.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
}

// LoginHost is the name under which docker login knows a server.
func LoginHost(host string) string {
	if host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
