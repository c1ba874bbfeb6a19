package project

// Image is one entry of images: a name, and one source to make it from.
type Image struct {
	Name string `yaml:"name"`

	// A Dockerfile, built by the user's docker.
	Dockerfile string            `yaml:"dockerfile" json:",omitempty"`
	Context    string            `yaml:"context" json:",omitempty"`
	Args       map[string]string `yaml:"args" json:",omitempty"`
	Target     string            `yaml:"target" json:",omitempty"`

	// Files on scratch or on a base image, built with no engine.
	Base       string            `yaml:"base" json:",omitempty"`
	Binary     string            `yaml:"binary" json:",omitempty"`
	Files      map[string]string `yaml:"files" json:",omitempty"` // path in the image to path on disk
	Entrypoint []string          `yaml:"entrypoint" json:",omitempty"`
	Cmd        []string          `yaml:"cmd" json:",omitempty"`
	Env        map[string]string `yaml:"env" json:",omitempty"`
	User       string            `yaml:"user" json:",omitempty"`
	Workdir    string            `yaml:"workdir" json:",omitempty"`

	// Another image, or with Git the repository that holds a branch's images.
	From string `yaml:"from" json:",omitempty"`
	Git  *Git   `yaml:"git" json:",omitempty"`

	// An operator bundle's directory, or a catalog of bundles.
	Bundle  string   `yaml:"bundle" json:",omitempty"`
	Catalog *Catalog `yaml:"catalog" json:",omitempty"`

	Platform string            `yaml:"platform" json:",omitempty"`
	Labels   map[string]string `yaml:"labels" json:",omitempty"`
	// GoModules are modules whose versions in go.mod are inputs of the image.
	GoModules []string `yaml:"goModules" json:",omitempty"`
	// DependsOn names images that are inputs, beyond those that the source names.
	DependsOn []string `yaml:"dependsOn" json:",omitempty"`

	// Err says why the entry's variables could not be expanded. Such an image
	// cannot be built, and its Name may lack its tag or be empty.
	Err error `yaml:"-" json:"-"`
	// Warnings are about what is valid, but is unlikely to be what was meant.
	Warnings []string `yaml:"-" json:"-"`
}

// Git selects the image that was built from the head of a branch.
type Git struct {
	URL string `yaml:"url"`
	// Ref is a branch, or else a plain tag of the image.
	Ref string `yaml:"ref"`
	// Release is MAJOR.MINOR, for a branch with no version in its name.
	Release string `yaml:"release"`
	// CommitTag and Alias are templates of the tag to look for and the tag to serve.
	CommitTag string `yaml:"commitTag"`
	Alias     string `yaml:"alias"`
	// Depth is how many commits are tried, or 0 for the default.
	Depth int `yaml:"depth"`
}

// Catalog is a file-based catalog made of bundles and other catalogs.
type Catalog struct {
	Sources  []string `yaml:"sources"`
	OpmImage string   `yaml:"opmImage"`
}

// Kind is the kind of an image's source.
type Kind string

// The kinds of source.
const (
	KindDockerfile Kind = "dockerfile"
	KindFiles      Kind = "files"
	KindFrom       Kind = "from"
	KindGit        Kind = "git"
	KindBundle     Kind = "bundle"
	KindCatalog    Kind = "catalog"
)

// Kind returns the kind of the image's source, or "" if it has none.
func (i *Image) Kind() Kind {
	switch {
	case i.Dockerfile != "" || i.Context != "":
		return KindDockerfile
	case i.Binary != "" || len(i.Files) > 0 || i.Base != "":
		return KindFiles
	case i.Git != nil:
		return KindGit
	case i.From != "":
		return KindFrom
	case i.Bundle != "":
		return KindBundle
	case i.Catalog != nil:
		return KindCatalog
	}
	return ""
}

// keys lists the keys that an image of this kind may have, beside name,
// goModules and dependsOn.
func (k Kind) keys() []string {
	return map[Kind][]string{
		KindDockerfile: {"dockerfile", "context", "args", "target", "platform", "labels"},
		KindFiles:      {"base", "binary", "files", "entrypoint", "cmd", "env", "user", "workdir", "platform", "labels"},
		KindFrom:       {"from"},
		KindGit:        {"git", "from"},
		KindBundle:     {"bundle"},
		KindCatalog:    {"catalog"},
	}[k]
}
