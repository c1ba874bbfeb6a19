package lockfile

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kreg-dev/kreg/internal/api"
)

// document is the file as it is written. An image is one line, in the form that
// a pod or docker pull takes.
type document struct {
	Version int            `yaml:"version"`
	Images  []string       `yaml:"images"`
	Aliases []Alias        `yaml:"aliases,omitempty"`
	Files   []fileEntry    `yaml:"files,omitempty"`
	Git     []gitEntry     `yaml:"git,omitempty"`
	Missing []missingEntry `yaml:"missing,omitempty"`
}

// document has the oldest version that holds f, so that older releases read it if they can.
func (f *File) document() document {
	doc := document{Version: imagesVersion, Aliases: slices.Clone(f.Aliases)}
	for _, ref := range slices.SortedFunc(slices.Values(f.Images), compare) {
		doc.Images = append(doc.Images, ref.String())
	}
	slices.SortFunc(doc.Aliases, func(a, b Alias) int { return compare(a.Ref(), b.Ref()) })
	for _, item := range f.SortedItems() {
		doc.Version = Version
		switch item.Kind {
		case api.KindGit:
			doc.Git = append(doc.Git, newGitEntry(item))
		case api.KindMissing:
			doc.Missing = append(doc.Missing, missingEntry{Name: item.Name, Accept: item.Accept, Private: item.Private})
		default:
			doc.Files = append(doc.Files, newFileEntry(item))
		}
	}
	return doc
}

func (d document) equal(other document) bool {
	return slices.Equal(d.Images, other.Images) &&
		slices.Equal(d.Aliases, other.Aliases) &&
		slices.Equal(d.Files, other.Files) &&
		slices.Equal(d.Git, other.Git) &&
		slices.Equal(d.Missing, other.Missing)
}

// fileEntry is a file or, with a Repository, a chart. Its fields are those of [api.Item].
type fileEntry struct {
	URL        string    `yaml:"url"`
	Accept     string    `yaml:"accept,omitempty"`
	From       string    `yaml:"from,omitempty"`
	Repository string    `yaml:"repository,omitempty"`
	Chart      string    `yaml:"chart,omitempty"`
	Version    string    `yaml:"version,omitempty"`
	Latest     bool      `yaml:"latest,omitempty"`
	Series     string    `yaml:"series,omitempty"`
	Digest     string    `yaml:"digest,omitempty"`
	Size       int64     `yaml:"size,omitempty"`
	Type       string    `yaml:"type,omitempty"`
	Encoding   string    `yaml:"encoding,omitempty"`
	Private    bool      `yaml:"private,omitempty"`
	Text       exactText `yaml:"text,omitempty"`
}

func newFileEntry(item api.Item) fileEntry {
	return fileEntry{
		URL:        item.Name,
		Accept:     item.Accept,
		From:       item.From,
		Repository: item.Repository,
		Chart:      item.Chart,
		Version:    item.Version,
		Latest:     item.Latest,
		Series:     item.Series,
		Digest:     item.Digest,
		Size:       item.Size,
		Type:       item.ContentType,
		Encoding:   item.Encoding,
		Private:    item.Private,
		Text:       exactText(item.Text),
	}
}

func (e fileEntry) item() api.Item {
	kind := api.KindFile
	if e.Repository != "" {
		kind = api.KindChart
	}
	return api.Item{
		Kind:        kind,
		Name:        e.URL,
		Accept:      e.Accept,
		From:        e.From,
		Repository:  e.Repository,
		Chart:       e.Chart,
		Version:     e.Version,
		Latest:      e.Latest,
		Series:      e.Series,
		Digest:      e.Digest,
		Size:        e.Size,
		ContentType: e.Type,
		Encoding:    e.Encoding,
		Private:     e.Private,
		Text:        string(e.Text),
	}
}

// exactText is a file's body, which must outlive editors and git's conversion of line endings.
type exactText string

// MarshalYAML writes plain lines as a block, for review, and escapes any other text.
func (t exactText) MarshalYAML() (any, error) {
	style := yaml.DoubleQuotedStyle
	if isPlainLines(string(t)) {
		style = yaml.LiteralStyle
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: string(t), Style: style}, nil
}

// isPlainLines reports whether text is several lines of printable ASCII, with no space that a reader could miss.
func isPlainLines(text string) bool {
	lines := strings.TrimSuffix(text, "\n")
	isSpecial := func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }
	return strings.Contains(lines, "\n") &&
		lines == strings.TrimSpace(lines) &&
		!strings.Contains(lines, " \n") &&
		!strings.ContainsFunc(lines, isSpecial)
}

// gitEntry is one ref of a repository.
type gitEntry struct {
	URL     string `yaml:"url"`
	Ref     string `yaml:"ref"`
	Target  string `yaml:"target,omitempty"`
	Commit  string `yaml:"commit,omitempty"`
	Tag     string `yaml:"tag,omitempty"`
	Depth   depth  `yaml:"depth,omitempty"`
	Private bool   `yaml:"private,omitempty"`
}

func newGitEntry(item api.Item) gitEntry {
	return gitEntry{
		URL:     item.Name,
		Ref:     item.Ref,
		Target:  item.Target,
		Commit:  item.Commit,
		Tag:     item.Tag,
		Depth:   depth(item.Depth),
		Private: item.Private,
	}
}

func (e gitEntry) item() api.Item {
	return api.Item{
		Kind:    api.KindGit,
		Name:    e.URL,
		Ref:     e.Ref,
		Target:  e.Target,
		Commit:  e.Commit,
		Tag:     e.Tag,
		Depth:   int(e.Depth),
		Private: e.Private,
	}
}

// depth is [api.Item.Depth], with a word for the whole history.
type depth int

const fullDepth depth = -1

// MarshalYAML implements yaml.Marshaler.
func (d depth) MarshalYAML() (any, error) {
	if d == fullDepth {
		return "all", nil
	}
	return int(d), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *depth) UnmarshalText(text []byte) error {
	if string(text) == "all" {
		*d = fullDepth
		return nil
	}
	commits, err := strconv.Atoi(string(text))
	if err != nil || commits < 0 {
		return errors.New(`must be a number of commits, or "all"`)
	}
	*d = depth(commits)
	return nil
}

// missingEntry is an address or an image that was a 404. It is one line unless it has more than a name.
type missingEntry struct {
	Name    string `yaml:"name"`
	Accept  string `yaml:"accept,omitempty"`
	Private bool   `yaml:"private,omitempty"`
}

// ShorthandKey implements yamlfile.Shorthand.
func (missingEntry) ShorthandKey() string { return "name" }

// MarshalYAML implements yaml.Marshaler.
func (e missingEntry) MarshalYAML() (any, error) {
	if e == (missingEntry{Name: e.Name}) {
		return e.Name, nil
	}
	type fields missingEntry
	return fields(e), nil
}

func (e missingEntry) item() api.Item {
	return api.Item{Kind: api.KindMissing, Name: e.Name, Accept: e.Accept, Private: e.Private}
}
