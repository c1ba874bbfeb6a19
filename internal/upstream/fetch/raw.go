package fetch

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	// branchTimeout bounds the search for a branch's commit. The file is fetched without one after that.
	branchTimeout = 10 * time.Second
	// maxListing bounds the part of a ref listing that is read.
	maxListing = 16 << 20
)

var (
	gitHubRaw = regexp.MustCompile(`^https://raw\.githubusercontent\.com/([^/]+/[^/]+)/`)
	gitLabRaw = regexp.MustCompile(`^(https://[^/]+/.+?)/-/raw/`)
	commitID  = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?/`)
	// listedRef is a line of git's ref listing, after the four digits of its length.
	listedRef = regexp.MustCompile(`([0-9a-f]{40}) (HEAD|refs/[^\x00\s]+)`)
)

// rawFile is an address of the form PREFIX REF/PATH.
type rawFile struct {
	repository string
	prefix     string
	// rest is REF/PATH. Both may have slashes, so only the list of branches can part them.
	rest string
}

func parseRaw(address string) (rawFile, bool) {
	if match := gitHubRaw.FindStringSubmatch(address); match != nil {
		return rawFile{repository: "https://github.com/" + match[1], prefix: match[0], rest: address[len(match[0]):]}, true
	}
	if match := gitLabRaw.FindStringSubmatch(address); match != nil {
		return rawFile{repository: match[1], prefix: match[0], rest: address[len(match[0]):]}, true
	}
	return rawFile{}, false
}

// IsRaw reports whether an address is that of a file in a git repository. Its lasting
// address is then the one at a commit, to which the server does not redirect.
func IsRaw(address string) bool {
	_, ok := parseRaw(address)
	return ok
}

// atCommit returns the address of a branch's raw file at the branch's commit, or nil.
func (c *Client) atCommit(ctx context.Context, target *url.URL, headerFor func(*url.URL, string) http.Header) *url.URL {
	raw, ok := parseRaw(withoutQuery(target))
	if !ok || commitID.MatchString(raw.rest) {
		return nil
	}
	listing, err := url.Parse(raw.repository + ".git/info/refs?service=git-upload-pack")
	if err != nil {
		return nil
	}
	// A mirror's files need not be at the commits that the real repository has.
	if c.isMapped(target) != c.isMapped(listing) {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, branchTimeout)
	defer cancel()
	header := headerFor(listing, listing.String())
	header.Del("Accept")
	req := &http.Request{Method: http.MethodGet, URL: listing, Header: header}
	resp, err := c.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	commit, path := findBranch(io.LimitReader(resp.Body, maxListing), raw.rest)
	if commit == "" {
		return nil
	}
	atCommit, _ := url.Parse(raw.prefix + commit + "/" + path) // made of parts that have been parsed
	return atCommit
}

func (c *Client) isMapped(u *url.URL) bool { return c.named[Host(u)].base != nil }

// findBranch returns the commit of the branch that rest begins with, and the path after it.
func findBranch(listing io.Reader, rest string) (commit, path string) {
	rest = strings.TrimPrefix(rest, "refs/heads/")
	lines := bufio.NewScanner(listing)
	for lines.Scan() {
		match := listedRef.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		branch, isBranch := strings.CutPrefix(match[2], "refs/heads/")
		if !isBranch && match[2] > "refs/heads/" {
			break // the listing is sorted, and pull requests can be most of it
		}
		if path, ok := strings.CutPrefix(rest, branch+"/"); ok {
			return match[1], path
		}
	}
	return "", ""
}
