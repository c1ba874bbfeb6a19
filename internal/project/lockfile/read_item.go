package lockfile

import (
	"fmt"
	"net/url"
	"regexp"

	"github.com/opencontainers/go-digest"
	"golang.org/x/net/http/httpguts"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/yamlfile"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

var (
	objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	refName  = regexp.MustCompile(`^(HEAD|refs/[^\x00-\x20\x7f]+)$`)
)

func (d *decoder) addItems(doc document) {
	if count := len(doc.Files) + len(doc.Git) + len(doc.Missing); count > api.MaxItems {
		d.source.Problemf("", "it has %d files, refs and missing names, and the limit is %d; "+
			"list made-up names under expectMissing in kreg.yaml, or split the project", count, api.MaxItems)
		return
	}
	for i, entry := range doc.Files {
		d.addItem(fmt.Sprintf("files[%d]", i), entry.item(), entryChecker.file)
	}
	for i, entry := range doc.Git {
		d.addItem(fmt.Sprintf("git[%d]", i), entry.item(), entryChecker.git)
	}
	for i, entry := range doc.Missing {
		d.addItem(fmt.Sprintf("missing[%d]", i), entry.item(), entryChecker.missing)
	}
}

// addItem takes a repeated pin, as a merge leaves it, unless it disagrees.
func (d *decoder) addItem(path string, item api.Item, check func(entryChecker, api.Item)) {
	check(entryChecker{source: d.source, path: path}, item)
	if earlier, repeated := d.file.Item(item.Key()); repeated && earlier != item {
		first := d.source.At(d.paths[item.Key()], "")
		d.source.Problemf(path, "it is pinned differently on line %d, as after a merge; delete one of the two", first.Line)
		return
	}
	d.paths[item.Key()] = path
	d.file.SetItem(item)
}

// entryChecker reports what is wrong with one entry. It quotes no value, since one may be a secret.
type entryChecker struct {
	source *yamlfile.File
	path   string
}

func (c entryChecker) require(key string, valid bool, want string) {
	if !valid {
		const advice = "delete the entry, then run the tests with `kreg run`, and `kreg lock`"
		c.source.Problemf(c.path+"."+key, "must %s; %s", want, advice)
	}
}

func (c entryChecker) address(key, address string) {
	parsed, err := url.Parse(address)
	isHTTP := err == nil && parsed.Host != "" && (parsed.Scheme == "https" || parsed.Scheme == "http")
	c.require(key, isHTTP, "be an http or https address")
	c.require(key, len(address) <= api.MaxNameLength, fmt.Sprintf("be at most %d bytes long", api.MaxNameLength))
	if isHTTP {
		_, hasSecret := fetch.Name(parsed)
		c.require(key, !hasSecret, "hold no login, token or signature")
	}
}

func (c entryChecker) header(key, value string) {
	c.require(key, httpguts.ValidHeaderFieldValue(value), "be the value of an HTTP header")
}

func (c entryChecker) file(item api.Item) {
	c.address("url", item.Name)
	if item.From != "" {
		c.address("from", item.From)
	}
	c.header("accept", item.Accept)
	c.header("type", item.ContentType)
	c.header("encoding", item.Encoding)

	isChart := item.Chart != "" || item.Version != ""
	if isChart || item.Repository != "" {
		c.address("repository", item.Repository)
		if !isChart && item.Digest == "" && item.Text == "" {
			return // a repository that gave no chart
		}
		c.require("chart", item.Chart != "", "be the chart's name")
		c.require("version", item.Version != "", "be the chart's version")
	}
	c.body(item)
}

func (c entryChecker) body(item api.Item) {
	sum := digest.Digest(item.Digest)
	isSHA256 := sum.Validate() == nil && sum.Algorithm() == digest.SHA256
	c.require("digest", isSHA256, "be sha256: and 64 hex digits")
	if item.Text != "" {
		c.require("text", !item.Private, "be left out of a private file")
		c.require("text", len(item.Text) <= api.MaxTextSize, fmt.Sprintf("be at most %d bytes long", api.MaxTextSize))
		c.require("text", digest.FromString(item.Text) == sum, "have the entry's digest, so it cannot be edited")
		c.require("size", int64(len(item.Text)) == item.Size, "be that of the text")
	}
	inRange := item.Size > 0 && item.Size <= api.MaxFileSize
	isEmpty := item.Size == 0 && sum == digest.FromString("")
	c.require("size", inRange || isEmpty, fmt.Sprintf("be the file's size in bytes, at most %d GiB", api.MaxFileSize>>30))
}

func (c entryChecker) git(item api.Item) {
	c.address("url", item.Name)
	c.require("ref", refName.MatchString(item.Ref) || objectID.MatchString(item.Ref),
		"be HEAD, a full name such as refs/heads/main, or a commit's ID")
	standsForOthers := item.Ref == "refs/*" && item.Commit == ""
	c.require("commit", standsForOthers || objectID.MatchString(item.Commit), "be a commit's full ID")
	c.require("tag", item.Tag == "" || objectID.MatchString(item.Tag), "be the full ID of a tag object")
	c.require("target", item.Target == "" || refName.MatchString(item.Target), "be a full name such as refs/heads/main")
}

func (c entryChecker) missing(item api.Item) {
	c.header("accept", item.Accept)
	if IsAddress(item.Name) {
		c.address("name", item.Name)
		return
	}
	ref, err := imageref.FromString(item.Name)
	isImage := err == nil && ref.Identifier() != ""
	c.require("name", isImage, "be an address, or an image's full name with a tag or a digest")
}
