// Package artifact owns the form in which files are kept among images, so that prune,
// export, import and ordinary registries carry them.
//
// A body is the one layer of a manifest that depends only on its digest and size, so
// a pin alone leads to it. An entry is a second manifest, tagged with the hash of a
// key, that adds what is known about the body.
package artifact

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// The reserved repositories. Their host does not exist, so only a parent can fill a miss.
const (
	Host = "kreg.invalid"
	// Shared holds what any project may read.
	Shared = Host + "/files"
	// Private holds what needed credentials. The daemon gives each project its own under this name.
	Private = Host + "/private"
)

const (
	artifactType    = "application/vnd.kreg.file.v1"
	entryAnnotation = "dev.kreg.file"
)

// Config is the config blob of every artifact.
const Config = "{}"

// IsReserved reports whether a repository holds files rather than images.
func IsReserved(repository string) bool { return strings.HasPrefix(repository, Host+"/") }

// PrivateTo returns where the store keeps a project's Private.
func PrivateTo(project string) string { return Private + "/" + digest.FromString(project).Encoded() }

// IsPrivate reports whether a repository of the store is some project's Private.
func IsPrivate(repository string) bool { return strings.HasPrefix(repository, Private+"/") }

// Repository returns Private or Shared.
func Repository(private bool) string {
	if private {
		return Private
	}
	return Shared
}

// Tag returns the tag of the entry that is stored under key.
func Tag(key string) string { return "key-" + digest.FromString(key).Encoded() }

// EntryRef names the entry that is stored under key.
func EntryRef(key string, private bool) imageref.Ref {
	return imageref.Ref{Repository: Repository(private), Tag: Tag(key)}
}

// BodyRef names the manifest of an item's body. It needs the item's Digest, Size and Private.
func BodyRef(item api.Item) imageref.Ref {
	return imageref.Ref{Repository: Repository(item.Private), Digest: digest.FromBytes(BodyManifest(item)).String()}
}

// BodyManifest returns the manifest that BodyRef names.
func BodyManifest(item api.Item) []byte { return manifest(item, nil) }

// Entry is what is known about a stored body.
type Entry struct {
	api.Item
	// ETag is the origin's, by which it can be asked whether the body has changed.
	ETag string `json:"etag,omitempty"`
}

// Manifest returns the entry as it is stored. It keeps the body's own manifest from being pruned.
func (e Entry) Manifest() []byte {
	return manifest(e.Item, map[string]string{
		entryAnnotation:          string(encode(e)),
		api.ReferencesAnnotation: BodyRef(e.Item).String(),
	})
}

// ParseEntry reverses [Entry.Manifest].
func ParseEntry(body []byte) (Entry, error) {
	var m ocispec.Manifest
	if err := json.Unmarshal(body, &m); err != nil {
		return Entry{}, err
	}
	var entry Entry
	if err := json.Unmarshal([]byte(m.Annotations[entryAnnotation]), &entry); err != nil {
		return Entry{}, fmt.Errorf("the annotation %s: %w", entryAnnotation, err)
	}
	if len(m.Layers) != 1 || m.Layers[0].Digest.String() != entry.Digest {
		return Entry{}, errors.New("the manifest's layer is not the file that it describes")
	}
	return entry, nil
}

func manifest(item api.Item, annotations map[string]string) []byte {
	return encode(ocispec.Manifest{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    ocispec.MediaTypeImageManifest,
		ArtifactType: artifactType,
		Config: ocispec.Descriptor{
			MediaType: ocispec.MediaTypeEmptyJSON,
			Digest:    digest.FromString(Config),
			Size:      int64(len(Config)),
		},
		Layers:      []ocispec.Descriptor{{MediaType: artifactType, Digest: digest.Digest(item.Digest), Size: item.Size}},
		Annotations: annotations,
	})
}

func encode[T Entry | ocispec.Manifest](value T) []byte {
	encoded, _ := json.Marshal(value) // neither type has anything that JSON lacks
	return encoded
}
