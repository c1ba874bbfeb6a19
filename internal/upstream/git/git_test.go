package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockgit"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/git/pktline"
)

const address = "https://git.example.com/org/app"

func clientFor(t *testing.T, host *mockgit.Server) *fetch.Client {
	client := expect.Must(fetch.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"git.example.com": {URL: host.URL}}}))
	t.Cleanup(client.Close)
	return client
}

// pull returns the bundles that pins need, by their keys.
func pull(ctx context.Context, client *fetch.Client, pins ...api.Item) (map[string]*Bundle, error) {
	bundles := map[string]*Bundle{}
	put := func(_ context.Context, file api.StoredFile, body io.Reader) (api.Item, error) {
		data := expect.Must(io.ReadAll(body))
		bundles[file.Key] = expect.Must(OpenBundle(bytes.NewReader(data), int64(len(data))))
		return file.Item, nil
	}
	for _, need := range Needs(pins) {
		if err := need.Pull(ctx, client, put); err != nil {
			return bundles, err
		}
	}
	return bundles, nil
}

func TestPinsOutliveTheirBranch(t *testing.T) {
	t.Parallel()
	for _, version0 := range []bool{false, true} {
		t.Run(fmt.Sprint("version0=", version0), func(t *testing.T) {
			t.Parallel()
			host := mockgit.Start(t, mockgit.Options{Version0: version0})
			client := clientFor(t, host)
			repository := host.Repository("org/app")
			// Long messages that are alike make git send commits as deltas.
			message := strings.Repeat("a long and unchanging message\n", 40)
			first := repository.Commit(message+"1", map[string]string{"a": "1"})
			second := repository.Commit(message+"2", map[string]string{"a": "2"})
			third := repository.Commit(message+"3", map[string]string{"a": "3"})
			repository.Git("tag", "-a", "-m", "release", "v1", second)

			head := expect.Must(Current(t.Context(), client, Ref{Name: Head}.Item(address, FullDepth, false)))
			expect.Equal(t, "HEAD", RefOf(head), Ref{Name: Head, Commit: third, Target: "refs/heads/main"})
			tag := expect.Must(Current(t.Context(), client, Ref{Name: "refs/tags/v1"}.Item(address, 1, false)))
			expect.Equal(t, "the tag", RefOf(tag), Ref{Name: "refs/tags/v1", Commit: second, Tag: repository.Git("rev-parse", "v1")})
			_, err := Current(t.Context(), client, Ref{Name: "refs/tags/v"}.Item(address, 1, false))
			expect.Error(t, err, "refs/tags/v of "+address, "not found")

			later := repository.Commit("later", map[string]string{"a": "4"})
			expect.OK(t, Verify(t.Context(), client, head))
			bundles := expect.Must(pull(t.Context(), client, head, tag))

			full := expect.Must(bundles[Key(head)].History())
			boundary, inner := full.Walk([]string{third}, FullDepth)
			expect.Equal(t, "the whole history", inner, []string{third, second, first})
			expect.Equal(t, "its boundary", len(boundary), 0)
			expect.Equal(t, "has the later commit", full.Has(later), false)
			shallow := expect.Must(bundles[Key(tag)].History())
			boundary, _ = shallow.Walk([]string{tag.Tag}, 1)
			expect.Equal(t, "the tag's boundary", boundary, []string{second})
			expect.Equal(t, "has the tag's parent", shallow.Has(first), false)

			head.Commit = strings.Repeat("1", 40)
			expect.Error(t, Verify(t.Context(), client, head), head.Commit, address)
		})
	}
}

func TestBadPacksAreNotStored(t *testing.T) {
	t.Parallel()
	// repack answers a fetch with the real pack, changed and then well framed.
	repack := func(change func([]byte) []byte) func([]byte) []byte {
		return func(answer []byte) []byte {
			var pack, framed bytes.Buffer
			in := pktline.NewReader(bytes.NewReader(answer))
			expect.OK(t, in.SkipPast("packfile"))
			expect.OK(t, in.CopyBand(&pack))
			out := pktline.NewWriter(&framed)
			out.Line("packfile")
			expect.OK(t, out.Band(bytes.NewReader(change(pack.Bytes()))))
			expect.OK(t, out.Close())
			return framed.Bytes()
		}
	}
	const emptyPack = "PACK\x00\x00\x00\x02\x00\x00\x00\x00\x02\x9d\x08\x82\x3b\xd8\xa8\xea\xb5\x10\xad\x6a\xc7\x5c\x82\x3c\xfd\x3e\xd3\x1e"
	for name, c := range map[string]struct {
		change func([]byte) []byte
		want   string
	}{
		"answer cut off": {func(answer []byte) []byte { return answer[:len(answer)-30] }, "unexpected EOF"},
		"pack cut off":   {repack(func(pack []byte) []byte { return pack[:len(pack)-30] }), "damaged pack"},
		"wrong checksum": {repack(func(pack []byte) []byte { pack[len(pack)-1]++; return pack }), "damaged pack"},
		"no such commit": {repack(func([]byte) []byte { return []byte(emptyPack) }), "a pack that lacks"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := mockgit.Start(t, mockgit.Options{Wrap: func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet {
						next.ServeHTTP(w, r)
						return
					}
					answer := httptest.NewRecorder()
					next.ServeHTTP(answer, r)
					_, _ = w.Write(c.change(answer.Body.Bytes()))
				})
			}})
			commit := host.Repository("org/app").Commit("one", map[string]string{"a": "1"})
			bundles, err := pull(t.Context(), clientFor(t, host), Ref{Name: Head, Commit: commit}.Item(address, 1, false))
			expect.Error(t, err, address, c.want)
			expect.Equal(t, "bundles stored", len(bundles), 0)
		})
	}
}
