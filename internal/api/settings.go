package api

// Settings are stored with the data and apply at once. Offline, AllowedHosts and
// Overrides belong to the daemon, and the rest to a project.
//
// A GET gives those in force for the request's project. The strongest are the flags of
// `kreg serve`, then the Overrides, the project's own and those of [NoProject].
// A PUT returns each to where it came from, and removes what it leaves out.
type Settings struct {
	Offline bool `json:"offline"`
	// Upstreams are the registries that the user has named, by host.
	Upstreams map[string]Upstream `json:"upstreams,omitempty"`
	// Parent is asked before any upstream.
	Parent *Upstream `json:"parent,omitempty"`
	// Direct are the hosts that nodes reach without kreg.
	Direct []string `json:"direct,omitempty"`
	// CAs are PEM certificates trusted beside the system's.
	CAs string `json:"cas,omitempty"`
	// AllowedHosts are the names with a dot by which clients may reach kreg.
	AllowedHosts []string `json:"allowedHosts,omitempty"`
	// Overrides are the --upstream flags so far, which outrank kreg.yaml. The entries
	// of their hosts in Upstreams belong to the daemon, with their logins.
	Overrides map[string]string `json:"overrides,omitempty"`
}

// Upstream says where a registry is and how to log in to it.
type Upstream struct {
	// URL is empty for the registry's own address.
	URL string `json:"url,omitempty"`
	// Credentials are never sent back. A PUT without them keeps the stored
	// ones while the URL's host is the same; empty ones remove them.
	Credentials *Credentials `json:"credentials,omitempty"`
}

// Credentials are a login, in the forms that Docker stores.
type Credentials struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identityToken,omitempty"`
	RegistryToken string `json:"registryToken,omitempty"`
}

// Pins are one project's kreg.lock. After a PUT, that project answers the
// requests that name none. An empty Project means [NoProject].
type Pins struct {
	// Project is the folder of the kreg.lock.
	Project string `json:"project"`
	Images  []Pin  `json:"images"`
}

// Pin fixes a name, which has a tag or none, to a digest.
type Pin struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}
