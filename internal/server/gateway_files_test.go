package server_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockhost"
	"github.com/kreg-dev/kreg/internal/upstream/git"
)

func TestUnpinnedFileFollowsItsHost(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	var sent atomic.Int32
	var version atomic.Int32
	host.Handle(fileURL, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		etag := fmt.Sprintf(`"%d"`, version.Load())
		w.Header().Set("Etag", etag)
		if r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		sent.Add(1)
		_, _ = io.WriteString(w, etag)
	}))
	k.online(projectA).get(fileURL, `"0"`)
	k.online(projectA).get(fileURL, `"0"`)
	expect.Equal(t, "downloads of a file that has not changed", sent.Load(), 1)

	version.Store(1)
	moved := k.online(projectA)
	moved.get(fileURL, `"1"`)
	moved.wantRows("file " + fileURL + " network")

	host.Stop()
	down := k.online(projectA)
	down.get(fileURL, `"1"`)
	down.want(502, "kreg: GET https://example.com/new", "GET", "https://example.com/new")
	down.wantRows("file "+fileURL+" cache", "file https://example.com/new failed")
}

func TestPinHoldsOnline(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, binary("1"))
	k.online(projectA).get(fileURL, binary("1"))
	k.lock(projectA, filePin(fileURL, binary("1")))
	host.File(fileURL, binary("2"))

	k.online(projectB).get(fileURL, binary("2"))
	k.prune(api.Prune{MaxSize: 1})
	pinned := k.restart().online(projectA)
	before := len(host.Requests())
	pinned.get(fileURL, binary("1"))
	pinned.wantRows("file " + fileURL + " pin")
	expect.Equal(t, "requests", len(host.Requests()), before)
}

func TestBytesThatDoNotMatchTheirPinAreRefused(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, binary("2"))
	pin := filePin(fileURL, binary("1"))
	k.lock(projectA, pin)
	run := k.online(projectA)
	refusal := run.want(409, "kreg: ", "GET", fileURL)
	expect.Contains(t, refusal.body, pin.Digest, digest.FromString(binary("2")).String(), "kreg lock --update")
	run.wantRows("file " + fileURL + " failed")
	expect.Contains(t, run.rows()[0].Reason, pin.Digest)
	k.offline(projectB).want(403, "offline", "GET", fileURL)
	k.offline(projectA).want(403, "it is in kreg.lock, so fetch it with `kreg pull`", "GET", fileURL)

	host.Remove(fileURL)
	run.want(502, "is gone from its host", "GET", fileURL)
}

func TestMovingAddressIsLockedAtItsLastingOne(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	latest := host.Release("org/app", "v1", "app.yaml", binary("1"))
	const lasting = "https://github.com/org/app/releases/download/v1/app.yaml"
	first := k.online(projectA)
	first.get(latest, binary("1"))
	want := filePin(latest, binary("1"))
	want.From = lasting
	expect.Equal(t, "items", first.items(), []api.Item{want})
	expect.Equal(t, "requests", len(host.Requests()), 3)

	host.Release("org/app", "v2", "app.yaml", binary("2"))
	k.online(projectB).get(latest, binary("2"))
	empty := startGatewayFor(t, host)
	empty.lock(projectA, want)
	empty.online(projectA).get(latest, binary("1"))
	empty.offline(projectA).get(lasting, binary("1"))

	// A script that wants only the version reads the redirect.
	script := empty.offline(projectA)
	script.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	expect.Equal(t, "Location", script.want(302, "", "HEAD", latest).header.Get("Location"), lasting)
}

func TestRawFileOfABranchIsLockedAtItsCommit(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	const raw = "https://raw.githubusercontent.com/org/app/"
	commit := strings.Repeat("a", 40)
	host.Branch("org/app", "release/1", commit, map[string]string{"deploy/app.yaml": binary("1")})
	host.File(raw+"v1/deploy/app.yaml", binary("t"))
	host.Redirect("https://github.com/org/app/raw/release/1/deploy/app.yaml", raw+"release/1/deploy/app.yaml")
	atCommit := raw + commit + "/deploy/app.yaml"
	for url, from := range map[string]string{
		raw + "release/1/deploy/app.yaml":                          atCommit,
		raw + "refs/heads/release/1/deploy/app.yaml":               atCommit,
		"https://github.com/org/app/raw/release/1/deploy/app.yaml": atCommit,
		raw + "v1/deploy/app.yaml":                                 "",
		atCommit:                                                   "",
	} {
		run := k.online(projectA)
		run.want(200, "", "GET", url)
		expect.Equal(t, "the lasting address of "+url, run.items()[0].From, from)
	}

	pin := filePin(raw+"release/1/deploy/app.yaml", binary("1"))
	pin.From = atCommit
	host.Branch("org/app", "release/1", strings.Repeat("b", 40), map[string]string{"deploy/app.yaml": binary("2")})
	empty := startGatewayFor(t, host)
	empty.lock(projectA, pin)
	empty.online(projectA).get(pin.Name, binary("1"))
}

func TestSmallTextNeedsOnlyItsPin(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	bodies := map[string]string{
		"stable.txt": "v1.33.0\r\n", "full": strings.Repeat("x", api.MaxTextSize), "empty": "",
		"long": strings.Repeat("x", api.MaxTextSize+1), "binary": "\x00\x01",
	}
	first := k.online(projectA)
	for name, body := range bodies {
		host.File("https://example.com/"+name, body)
		first.get("https://example.com/"+name, body)
	}
	empty := startGatewayFor(t, host)
	empty.lock(projectA, first.items()...)
	replay := empty.offline(projectA)
	for _, name := range []string{"stable.txt", "full", "empty"} {
		replay.get("https://example.com/"+name, bodies[name])
	}
	replay.want(403, "kreg pull", "GET", "https://example.com/long")
	replay.want(403, "kreg pull", "GET", "https://example.com/binary")

	edited := filePin(fileURL, "v1")
	edited.Text = "v2"
	expect.Error(t, k.HandOver(t.Context(), api.Handover{Project: projectA, Items: []api.Item{edited}}), fileURL, "correct kreg.lock")
}

func TestMissingFileReplaysAs404(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	first := k.online(projectA)
	live := first.want(404, "not found", "GET", fileURL)
	first.wantRows("missing " + fileURL + " network")
	expect.Equal(t, "the 404 offline", k.offline(projectA).want(404, "", "GET", fileURL).body, live.body)

	host.File(fileURL, "here now")
	k.online(projectB).get(fileURL, "here now")
	handover := api.Handover{Project: projectA, Items: first.items(), ExpectMissing: []string{"example.com/made-up-*"}}
	check(k.HandOver(t.Context(), handover))
	for _, run := range []*suite{k.online(projectA), k.offline(projectA)} {
		run.want(404, "not found", "GET", fileURL)
		run.want(404, "not found", "GET", "https://example.com/made-up-1/x")
		run.wantRows("missing "+fileURL+" pin", "missing https://example.com/made-up-1/x expected")
	}
}

func TestRefusalNamesAnotherPlatformsPin(t *testing.T) {
	t.Parallel()
	k, _ := startGateway(t)
	k.lock(projectA, filePin("https://example.com/v1/tool_Linux_x86_64.tgz", "x"))
	run := k.offline(projectA)
	run.want(403, "kreg.lock has only https://example.com/v1/tool_Linux_x86_64.tgz, so it was written on another platform", "GET", "https://example.com/v1/tool_Darwin_arm64.tgz")
	run.want(403, "run the command once online", "GET", "https://example.com/v2/tool_Linux_arm64.tgz")
}

func TestRangesHeadsAndConditions(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	for i, run := range []*suite{k.online(projectA), k.offline(projectA)} {
		for _, name := range []string{"range", "head", "plain"} {
			host.File("https://example.com/"+name, "0123456789")
		}
		part := run.want(206, "234", "GET", "https://example.com/range", "Range", "bytes=2-4")
		expect.Equal(t, "Content-Range", part.header.Get("Content-Range"), "bytes 2-4/10")
		run.want(416, "", "GET", "https://example.com/range", "Range", "bytes=20-")
		run.want(304, "", "GET", "https://example.com/range", "If-None-Match", part.header.Get("Etag"))
		run.get("https://example.com/range", "0123456789", "If-None-Match", `"other"`)
		expect.Equal(t, "Content-Length", run.want(200, "", "HEAD", "https://example.com/head").header.Get("Content-Length"), "10")
		run.get("http://example.com/plain", "0123456789")
		source := []string{" network", " cache"}[i]
		run.wantRows("file https://example.com/range"+source, "file https://example.com/head"+source, "file http://example.com/plain"+source)
	}
	k.offline(projectA).get("https://EXAMPLE.com:443/head", "0123456789")
}

func TestAcceptAndCompression(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zipper, "packed")
	zipper.Close()
	host.Handle("https://example.com/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/x-"+r.URL.Path[1:])
		if r.URL.Path == "/always" || strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(packed.Bytes())
			return
		}
		_, _ = io.WriteString(w, "as "+r.Header.Get("Accept"))
	}))
	ask := func(run *suite) {
		run.get("https://example.com/asset", "as application/json", "Accept", "application/json")
		run.get("https://example.com/asset", "as application/octet-stream", "Accept", "application/octet-stream")
		plain := run.get("https://example.com/asset", "as */*", "Accept", "*/*", "Accept-Encoding", "gzip")
		expect.Equal(t, "Content-Type", plain.header.Get("Content-Type"), "text/x-asset")
		expect.Equal(t, "Content-Encoding", run.get("https://example.com/always", packed.String()).header.Get("Content-Encoding"), "gzip")
	}
	first := k.online(projectA)
	ask(first)
	ask(k.offline(projectA))
	k.lock(projectA, first.items()...)
	ask(k.offline(projectA))
}

func TestBodyThatWasCutOffIsNotStored(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.CutOff(fileURL, binary("1"))
	run := k.online(projectA)
	if resp, err := run.open("GET", fileURL); err == nil {
		_, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if resp.StatusCode == http.StatusOK && err == nil {
			t.Error("half a file arrived as a whole one")
		}
	}
	run.wantRows("file " + fileURL + " failed")
	k.offline(projectA).want(403, "offline", "GET", fileURL)

	host.File(fileURL, binary("1"))
	run.get(fileURL, binary("1"))
	run.wantRows("file " + fileURL + " network")
}

func TestClientsReadAlongOneDownload(t *testing.T) {
	t.Parallel()
	for _, whole := range []bool{true, false} {
		k, host := startGateway(t)
		half := strings.Repeat("x", 1<<20)
		goOn := make(chan struct{})
		host.Handle(fileURL, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, half)
			w.(http.Flusher).Flush()
			<-goOn
			if !whole {
				panic(http.ErrAbortHandler)
			}
			_, _ = io.WriteString(w, half)
		}))
		run := k.online(projectA)
		var begun, done sync.WaitGroup
		for range 8 {
			begun.Add(1)
			done.Go(func() {
				resp := expect.Must(run.open("GET", fileURL)) //nolint:bodyclose // The linter does not see through Must.
				defer resp.Body.Close()
				first, _ := io.CopyN(io.Discard, resp.Body, 1<<19)
				begun.Done()
				rest, err := io.Copy(io.Discard, resp.Body)
				if arrived := err == nil && first+rest == 2<<20; arrived != whole || (err == nil) != whole {
					t.Errorf("%d bytes arrived, with the error %v", first+rest, err)
				}
			})
		}
		begun.Wait()
		close(goOn)
		done.Wait()
		expect.Equal(t, "requests", len(host.Requests()), 1)
		run.wantRows("file " + fileURL + map[bool]string{true: " network", false: " failed"}[whole])
	}
}

func TestFileOverTheLimitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.Handle(fileURL, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(int64(api.MaxFileSize)+1))
	}))
	run := k.online(projectA)
	run.want(403, "limit of 32 GiB", "GET", fileURL)
	run.want(414, "limit of 8192 bytes", "GET", fileURL+"?"+strings.Repeat("x", api.MaxNameLength))
	tooMany := make([]api.Item, api.MaxItems+1)
	expect.Error(t, k.HandOver(t.Context(), api.Handover{Project: projectA, Items: tooMany}), "limit is 20000", "--tidy")
}

func TestDamagedFileIsNeverServedWhole(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, binary("1"))
	k.online(projectA).get(fileURL, binary("1"))
	k.lock(projectA, filePin(fileURL, binary("1")))
	damage := func() {
		hex := digest.FromString(binary("1")).Encoded()
		check(os.WriteFile(k.opts.Dir+"/docker/registry/v2/blobs/sha256/"+hex[:2]+"/"+hex+"/data", []byte(binary("2")), 0o600))
	}
	damage()
	k = k.restart()
	k.offline(projectA).want(403, "kreg pull", "GET", fileURL)
	k.online(projectA).get(fileURL, binary("1"))

	damage()
	broken := expect.Must(k.of(projectA).Verify(t.Context())).Broken
	if len(broken) == 0 || broken[0].Name != fileURL {
		t.Errorf("verify names %+v", broken)
	}
}

func TestPruneEvictsOnlyFilesWithNoPin(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	const other = "https://example.com/other"
	host.File(fileURL, binary("1"))
	host.File(other, binary("2"))
	k.online(projectA).get(fileURL, binary("1"))
	k.online(projectA).get(other, binary("2"))
	expect.Equal(t, "blobs freed of what is in use", k.prune(api.Prune{}).Blobs, 0)

	k.lock(projectA, filePin(fileURL, binary("1")))
	pruned := k.prune(api.Prune{OlderThan: time.Nanosecond})
	expect.Equal(t, "evicted files", pruned.Files, []api.Item{filePin(other, binary("2"))})
	expect.Equal(t, "evicted images", len(pruned.Evicted), 0)
	expect.Equal(t, "projects", pruned.Projects, []string{projectA})
	k.offline(projectA).get(fileURL, binary("1"))
	k.offline(projectA).want(403, "offline", "GET", other)

	expect.Equal(t, "bytes left", k.prune(api.Prune{Forget: []string{projectA}, MaxSize: 1}).RemainingBytes, 0)
}

func TestParentHasPinnedFilesThatTheirHostHasLost(t *testing.T) {
	t.Parallel()
	host := mockhost.Start(t)
	parent := start(t, server.Options{})
	pin := filePin(fileURL, binary("1"))
	stored := expect.Must(parent.PutFile(t.Context(), api.StoredFile{Item: pin}, strings.NewReader(binary("1"))))
	expect.Equal(t, "stored", stored, pin)
	parent.want(200, "GET", "/v2/"+artifact.Shared+"/manifests/"+artifact.BodyRef(pin).Digest, "")
	_, err := parent.PutFile(t.Context(), api.StoredFile{Item: pin}, strings.NewReader("other"))
	expect.Error(t, err, pin.Digest)

	settings := fileHosts(host)
	settings.Parent = &api.Upstream{URL: "http://" + parent.Address()}
	k := start(t, server.Options{Overlay: settings})
	host.File("https://example.com/other", binary("2"))
	k.lock(projectA, pin, filePin("https://example.com/other", binary("2")))
	k.online(projectA).get(fileURL, binary("1"))
	expect.Equal(t, "requests", len(host.Requests()), 0)
	k.online(projectA).get("https://example.com/other", binary("2"))
	k.prune(api.Prune{})
	k.offline(projectA).get(fileURL, binary("1"))
}

func TestOneProjectsFileMirrorDoesNotAnswerForAnother(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	host := mockhost.Start(t)
	host.File(fileURL, "from the mirror")
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: new(host.Settings("example.com"))}))
	k.online(projectA).get(fileURL, "from the mirror")
	k.offline(projectA).get(fileURL, "from the mirror")
	k.offline(projectB).want(403, "offline", "GET", fileURL)
	entry := "/v2/" + artifact.Shared + "/manifests/" + artifact.Tag(fileURL)
	k.want(200, "GET", entry, "", api.ProjectHeader, projectA)
	k.want(404, "GET", entry, "", api.ProjectHeader, projectB)
}

func TestPruneKeepsTheObjectsOfAPinnedRef(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	pin := api.Item{Kind: api.KindGit, Name: "https://example.com/repo", Ref: "HEAD", Commit: strings.Repeat("a", 40), Depth: 1}
	expect.Must(k.PutFile(t.Context(), api.StoredFile{Key: git.Key(pin), Item: pin}, strings.NewReader("objects")))
	k.lock(projectA, pin)
	expect.Equal(t, "blobs freed", k.prune(api.Prune{MaxSize: 1}).Blobs, 0)
	k.lock(projectA)
	expect.Equal(t, "bytes left", k.prune(api.Prune{MaxSize: 1}).RemainingBytes, 0)
}

func TestFileIsRecordedThoughItsClientReadsOnlyTheStart(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	goOn := make(chan struct{})
	host.Handle(fileURL, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, binary("1"))
		w.(http.Flusher).Flush()
		<-goOn
		_, _ = io.WriteString(w, "end")
	}))
	run := k.online(projectA)
	abandoned, err := run.open("GET", fileURL)
	expect.OK(t, err)
	abandoned.Body.Close()
	// By the time that another request is answered, the gateway has seen the first client leave.
	run.want(404, "", "GET", "https://example.com/other")
	close(goOn)
	run.wantRows("file "+fileURL+" network", "missing https://example.com/other network")
	k.offline(projectA).get(fileURL, binary("1")+"end")
}
