package page

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// maxRows keeps the page quick to draw, however much is stored.
const maxRows = 500

type view struct {
	Status api.Status
	Host   string
	Query  string
	Stored int
	Images table[image]
	Runs   []run
}

// A run sums up one project's record.
type run struct {
	// Project is empty for the pulls that belong to none.
	Project   string
	Unserved  table[api.Pull]
	Upstreams []*upstream
	// Items are what was served that is not an image.
	Items   table[api.Pull]
	Dropped int
}

// A table is the first rows of a list, and the number of the rest.
type table[T any] struct {
	Rows []T
	More int
}

func newTable[T any](rows []T) table[T] {
	shown := min(len(rows), maxRows)
	return table[T]{rows[:shown], len(rows) - shown}
}

type image struct {
	api.Image
	// Hidden is set when the tag resolves to another image, such as a stand-in.
	Hidden bool
	host   string
}

// An upstream sums up the pulls from one registry or file host.
type upstream struct {
	Host string
	// Network, Local and Unserved count pulls.
	Network, Local, Unserved int
	Bytes                    int64
}

func newView(state State, host, query string) view {
	query = strings.TrimSpace(query)
	page := view{
		Status: state.Status,
		Host:   host,
		Query:  query,
		Stored: len(state.Images),
		Images: newTable(matchingImages(state.Images, host, query)),
	}
	for _, record := range state.Records {
		page.Runs = append(page.Runs, newRun(record))
	}
	return page
}

func matchingImages(all []api.Image, host, query string) []image {
	var images []image
	seen := map[string]bool{} // The images of one name come in the order that it resolves in.
	for _, stored := range all {
		hidden := stored.OtherProject || (seen[stored.Name] && hasTag(stored.Name))
		seen[stored.Name] = true
		if strings.Contains(strings.ToLower(stored.Name+"@"+stored.Digest), strings.ToLower(query)) {
			images = append(images, image{Image: stored, Hidden: hidden, host: host})
		}
	}
	slices.SortStableFunc(images, func(a, b image) int { return cmp.Compare(a.Name, b.Name) })
	return images
}

func newRun(record Record) run {
	var unserved, items []api.Pull
	for _, pull := range record.Pulls {
		if pull.Source == api.Refused || pull.Source == api.Failed {
			unserved = append(unserved, pull)
		} else if !pull.IsImage() {
			items = append(items, pull)
		}
	}
	slices.SortStableFunc(unserved, func(a, b api.Pull) int { return b.Last.Compare(a.Last) })

	summary := run{Unserved: newTable(unserved), Upstreams: upstreamsOf(record.Pulls), Items: newTable(items)}
	if record.Project != api.NoProject {
		summary.Project = record.Project
	}
	for _, rows := range record.Dropped {
		summary.Dropped += rows
	}
	return summary
}

func upstreamsOf(pulls []api.Pull) []*upstream {
	byHost := map[string]*upstream{}
	for _, pull := range pulls {
		host := hostOf(pull)
		if host == "" {
			continue
		}
		u := cmp.Or(byHost[host], &upstream{Host: host})
		byHost[host] = u
		u.Bytes += pull.Bytes
		switch pull.Source {
		case api.FromNetwork:
			u.Network++
		case api.Refused, api.Failed:
			u.Unserved++
		default:
			u.Local++
		}
	}
	return slices.SortedFunc(maps.Values(byHost), func(a, b *upstream) int { return cmp.Compare(a.Host, b.Host) })
}

// hostOf returns "" for one of kreg's own images.
func hostOf(pull api.Pull) string {
	if pull.IsImage() && !imageref.HasHost(pull.Name) {
		return ""
	}
	name := strings.TrimPrefix(strings.TrimPrefix(pull.Name, "https://"), "http://")
	host, _, _ := strings.Cut(name, "/")
	return host
}

func hasTag(name string) bool { return imageref.WithoutTag(name) != name }

// ShortDigest returns the start of the digest, as Docker shows an ID.
func (i image) ShortDigest() string {
	_, hex, _ := strings.Cut(i.Digest, ":")
	return hex[:min(len(hex), 12)]
}

// Command returns the command that pulls the image through the address that
// the browser used. It is empty unless the result is an image name, so that
// nothing else is offered for pasting into a shell.
func (i image) Command() string {
	name := i.Name
	if imageref.HasHost(name) {
		host, path, _ := strings.Cut(name, "/")
		name = imageref.Repository(host, path)
	}
	if i.Hidden || !hasTag(name) {
		name += "@" + i.Digest
	}
	name = i.host + "/" + name
	if !reference.ReferenceRegexp.MatchString(name) {
		return ""
	}
	if strings.HasPrefix(name, "[") {
		name = "'" + name + "'"
	}
	return "docker pull " + name
}
