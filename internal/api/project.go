package api

import "net/url"

// NoProject stands where a project's folder would, for what belongs to none.
// It has no pins.
const NoProject = "-"

// EncodeProject returns the value of [ProjectHeader] for a project's folder.
func EncodeProject(dir string) string { return (&url.URL{Path: dir}).EscapedPath() }

// DecodeProject reverses [EncodeProject].
func DecodeProject(value string) (string, error) { return url.PathUnescape(value) }

// Handover gives the daemon a project's kreg.lock and the upstream settings of
// its kreg.yaml, all or nothing. The project then also answers the requests that
// name none.
type Handover struct {
	// Project is the folder, or NoProject.
	Project string `json:"project"`
	// Revision identifies what is handed over. Status gives it back.
	Revision string `json:"revision,omitempty"`
	Pins     []Pin  `json:"pins,omitempty"`
	// Items are the pins of all that is not an image.
	Items []Item `json:"items,omitempty"`
	// ExpectMissing are the patterns of kreg.yaml; see [ExpectsMissing].
	ExpectMissing []string `json:"expectMissing,omitempty"`
	// Settings replace the project's Upstreams, Parent, Direct and CAs, and keep
	// logins as a PUT of settings does. Nil leaves them as they are.
	Settings *Settings `json:"settings,omitempty"`
	// Adopt moves the rows of the record that belong to no project into this one's.
	Adopt bool `json:"adopt,omitempty"`
}
