package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// model is what one repository must answer. Image i is manifestOf(its config), whose content is fmt.Sprint(repo, i).
type model struct {
	*kreg
	repo      string
	pushed    map[string]int
	cached    map[string]int
	manifests map[int]bool // true while it is kept for its digest alone
}

const modelImages = 4

func (m *model) config(i int) string { return fmt.Sprint(m.repo, i) }
func (m *model) body(i int) string   { return manifestOf(digest.FromString(m.config(i)).String()) }
func (m *model) digest(i int) string { return digest.FromString(m.body(i)).String() }
func (m *model) path(reference string) string {
	return "/v2/" + m.repo + "/manifests/" + reference
}

func (m *model) resolve(tag string) (int, bool) {
	if i, ok := m.pushed[tag]; ok {
		return i, true
	}
	i, ok := m.cached[tag]
	return i, ok
}

// set changes a tag in one of the two layers; i < 0 removes it.
func (m *model) set(layer map[string]int, tag string, i int) {
	old, had := layer[tag]
	if layer[tag] = i; i < 0 {
		delete(layer, tag)
	}
	pushed, isPushed := m.pushed[tag]
	cached, isCached := m.cached[tag]
	if had && (!isPushed || pushed != old) && (!isCached || cached != old) {
		m.manifests[old] = false
	}
}

func (m *model) step(random *rand.Rand) {
	i, tag := random.IntN(modelImages), string(rune('a'+random.IntN(3)))
	_, stored := m.manifests[i]
	layer, origin := m.pushed, api.Pushed
	if strings.Contains(m.repo, ".") && random.IntN(2) == 0 {
		layer, origin = m.cached, api.Cached
	}
	switch random.IntN(8) {
	case 0, 1, 2:
		m.upload(m.repo, m.config(i))
		m.want(201, "PUT", m.path(tag), m.body(i), api.OriginHeader, string(origin))
		if !stored {
			m.manifests[i] = false
		}
		m.set(layer, tag, i)
	case 3:
		m.upload(m.repo, m.config(i))
		m.want(201, "PUT", m.path(m.digest(i)), m.body(i), api.OriginHeader, string(origin))
		m.manifests[i] = true
	case 4:
		err := m.SetNames(m.t.Context(), []api.Name{{Name: m.repo + ":" + tag, Digest: m.digest(i), Origin: origin}})
		expect.Equal(m.t, "whether the name was set", err == nil, stored)
		if stored {
			m.set(layer, tag, i)
		}
	case 5, 6:
		_, tagged := m.resolve(tag)
		m.want(statusIf(tagged, 202), "DELETE", m.path(tag), "")
		if _, ok := m.pushed[tag]; ok {
			m.set(m.pushed, tag, -1)
		} else {
			m.set(m.cached, tag, -1)
		}
	case 7:
		m.want(statusIf(stored, 202), "DELETE", m.path(m.digest(i)), "")
		delete(m.manifests, i)
		maps.DeleteFunc(m.pushed, func(_ string, j int) bool { return i == j })
		maps.DeleteFunc(m.cached, func(_ string, j int) bool { return i == j })
	}
}

func (m *model) pruned() {
	tagged := slices.AppendSeq(slices.Collect(maps.Values(m.pushed)), maps.Values(m.cached))
	maps.DeleteFunc(m.manifests, func(i int, byDigest bool) bool { return !byDigest && !slices.Contains(tagged, i) })
}

func (m *model) verify() {
	storedOnly := []string{"Cache-Control", "only-if-cached"}
	tags := []string{}
	for _, tag := range []string{"a", "b", "c"} {
		i, ok := m.resolve(tag)
		if got := m.want(statusIf(ok, 200), "GET", m.path(tag), "", storedOnly...); ok {
			expect.Equal(m.t, m.repo+":"+tag, got.body, m.body(i))
			tags = append(tags, tag)
		}
	}
	for i := range modelImages {
		_, ok := m.manifests[i]
		if m.want(statusIf(ok, 200), "HEAD", m.path(m.digest(i)), "", storedOnly...); ok {
			m.want(200, "GET", "/v2/"+m.repo+"/blobs/"+digest.FromString(m.config(i)).String(), "")
		}
	}
	if len(tags) > 0 {
		expect.Contains(m.t, m.want(200, "GET", "/v2/"+m.repo+"/tags/list", "").body, string(expect.Must(json.Marshal(tags))))
	}
	if strings.Contains(m.repo, ".") {
		expect.Equal(m.t, "stand-ins", len(expect.Must(m.Status(m.t.Context())).StandIns), len(m.pushed))
	}
}

func statusIf(found bool, status int) int {
	if found {
		return status
	}
	return 404
}

// Everything is read after every step, so each change meets memory that holds the answer before it.
func TestReadsFollowAModel(t *testing.T) {
	t.Parallel()
	for seed, repo := range []string{"app", "quay.io/t/app", "quay.io/t/app", "ghcr.io/app"} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			m := &model{start(t, server.Options{Overlay: api.Settings{Offline: true}}), repo, map[string]int{}, map[string]int{}, map[int]bool{}}
			for range 120 {
				switch random.IntN(20) {
				case 0:
					m.kreg = m.restart()
				case 1, 2:
					m.prune(api.Prune{})
					m.pruned()
				default:
					m.step(random)
				}
				m.verify()
			}
		})
	}
}

func TestReadAfterAPushIsNeverStale(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	k.want(201, "PUT", "/v2/app/manifests/dev", indexOf(""))
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range 2 {
		readers.Go(func() {
			for ctx.Err() == nil {
				resp := k.open(k.request("HEAD", "/v2/app/manifests/dev", nil))
				if resp.Body.Close(); resp.StatusCode != http.StatusOK {
					t.Errorf("a moving tag gave %s", resp.Status)
				}
			}
		})
	}
	for i := range 60 {
		body := indexOf(fmt.Sprint(i))
		k.want(201, "PUT", "/v2/app/manifests/dev", body)
		expect.Equal(t, "manifest", k.want(200, "GET", "/v2/app/manifests/dev", "").body, body)
	}
}
