package imageref

import "fmt"

// Served returns the tags that an image stored as name is served under: name as
// a pod reads it, and for a name with no host also that name in kreg itself.
func (h Home) Served(name string) ([]Ref, error) {
	ref, err := h.Parse(name)
	if err != nil {
		return nil, err
	}
	if ref.Digest != "" {
		return nil, fmt.Errorf("%q has a digest, which an image cannot be given: use a tag", name)
	}
	if HasHost(name) {
		return []Ref{ref}, nil
	}
	own, err := h.Parse(h.Host() + "/" + name)
	return []Ref{ref, own}, err
}
