package resolver

import "github.com/kreg-dev/kreg/internal/image/imageref"

// Parent returns ref's repository in the parent cache alone, for what has no upstream
// registry. It returns nil if there is no parent.
func (r *Resolver) Parent(ref imageref.Ref) *Repository {
	host, path, _ := ref.Upstream()
	parent := r.Upstreams.Parent(host, path)
	if parent == nil {
		return nil
	}
	repository := &Repository{resolver: r, ref: ref}
	repository.add(parent.Images(), inParent)
	return repository
}
