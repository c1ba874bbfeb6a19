package project

import (
	"fmt"

	"github.com/distribution/reference"
)

// Config is the content of kreg.yaml. Paths in it are as written: pass them to
// Project.Path. kreg.schema.json describes the same keys to editors.
type Config struct {
	Version int `yaml:"version"`
	// Port is the registry's port, or 0 for the default.
	Port int `yaml:"port"`
	// Upstreams says how to reach registries, by the host in image names.
	Upstreams map[string]Upstream `yaml:"upstreams"`
	// Direct lists hosts that nodes pull from without kreg, and that a run reaches untouched.
	Direct []string `yaml:"direct"`
	// Parent is a shared cache, asked before any upstream.
	Parent *Upstream `yaml:"parent"`
	// CAFiles hold certificates to trust beside the usual roots.
	CAFiles []string `yaml:"caFiles"`
	// StandIns are names that are meant to hide a pin. See DeclaresStandIn.
	StandIns []string `yaml:"standIns"`
	// ExpectMissing are patterns for the addresses and images whose 404 is not locked and fails no check.
	ExpectMissing []string `yaml:"expectMissing"`
	// GoMod is the go.mod whose versions images use. The default is the nearest
	// one at or above the project.
	GoMod string `yaml:"goMod"`
	// PublishTo is the prefix under which images are published, and looked for
	// before they are built. If it is empty, that is their own names.
	PublishTo string  `yaml:"publishTo"`
	Images    []Image `yaml:"images"`
}

// DockerCredentials is the value of Upstream.Credentials that selects the user's
// Docker configuration and credential helpers.
const DockerCredentials = "docker"

// Upstream is where a registry is, and where its credentials come from. It never
// holds the credentials themselves.
type Upstream struct {
	// URL is empty for the host's own address.
	URL string `yaml:"url"`
	// Credentials is DockerCredentials or empty.
	Credentials string `yaml:"credentials"`
	// UsernameEnv and PasswordEnv name environment variables: both or neither.
	UsernameEnv string `yaml:"usernameEnv"`
	PasswordEnv string `yaml:"passwordEnv"`
}

// ShorthandKey lets an upstream be written as its URL.
func (Upstream) ShorthandKey() string { return "url" }

// Login reads the variables that UsernameEnv and PasswordEnv name.
func (u Upstream) Login(env LookupEnv) (username, password string, err error) {
	username, err = credential(env, u.UsernameEnv)
	if err != nil {
		return "", "", err
	}
	password, err = credential(env, u.PasswordEnv)
	if err != nil {
		return "", "", err
	}
	return username, password, nil
}

func credential(env LookupEnv, name string) (string, error) {
	value, _ := env(name)
	if value == "" {
		return "", fmt.Errorf("%s takes credentials from the variable %s, which is not set; export it", ConfigFile, name)
	}
	return value, nil
}

// DeclaresStandIn reports whether the image name is listed under standIns or
// images. An entry of standIns with no tag covers every tag of its repository,
// and so does an image that takes its tag from a git branch.
func (c *Config) DeclaresStandIn(name string) bool {
	ref, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return false
	}
	covers := func(declared string, anyTag bool) bool {
		other, err := reference.ParseNormalizedNamed(declared)
		if err != nil || other.Name() != ref.Name() {
			return false
		}
		if anyTag && reference.IsNameOnly(other) {
			return true
		}
		return reference.TagNameOnly(other).String() == reference.TagNameOnly(ref).String()
	}
	for _, declared := range c.StandIns {
		if covers(declared, true) {
			return true
		}
	}
	for _, image := range c.Images {
		if covers(image.Name, image.Git != nil || image.Err != nil) {
			return true
		}
	}
	return false
}
