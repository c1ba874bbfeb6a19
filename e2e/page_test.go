//go:build e2e

package e2e

import (
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// TestPage shows a used registry's page in Chromium. With KREG_E2E_SCREENSHOT
// set to a file's name, it leaves the picture there.
func TestPage(t *testing.T) {
	expect.Programs(t, "chromium")
	r := newRig(t)
	quay := mockregistry.Start(t, mockregistry.Options{})
	quay.Image("t/app:1")
	r.kreg(t, "up", "--runtime", "process", "--upstream", "quay.io="+quay.URL)
	push(t, r.host+"/manager:dev", workload(t, "pushed"))
	must(crane.Manifest(r.host + "/quay.io/t/app:1"))(t)
	r.kreg(t, "up", "--offline")
	expect.Contains(t, r.run(t, suite.testprog, "get", "http://"+r.host+"/v2/quay.io/t/other/manifests/2"), "404")
	const markup = `<b id="bold">x</b>`
	if err := client.Local(r.port).AddPulls(t.Context(), []api.Pull{{Name: "quay.io/t/app:3", Source: api.Failed, Reason: markup}}); err != nil {
		t.Fatal(err)
	}

	chromium := func(flags ...string) result {
		flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--enable-logging=stderr", "--user-data-dir="+t.TempDir())
		if os.Geteuid() == 0 {
			flags = append(flags, "--no-sandbox")
		}
		return r.attempt(t, "chromium", append(flags, "http://"+r.host+"/")...)
	}
	shown := chromium("--dump-dom")
	expect.Contains(t, shown.stdout, "docker pull "+r.host+"/manager:dev", ">pushed<", "docker pull "+r.host+"/quay.io/t/app:1", ">cached<",
		"quay.io/t/other:2", "refused offline", `&lt;b id="bold"&gt;x&lt;/b&gt;`)
	if strings.Contains(shown.stdout, markup) || strings.Contains(shown.stderr, "CONSOLE") {
		t.Errorf("text became markup, or the browser complained:\n%s%s", shown.stdout, shown.stderr)
	}

	picture := os.Getenv("KREG_E2E_SCREENSHOT")
	if picture == "" {
		picture = filepath.Join(t.TempDir(), "page.png")
	}
	chromium("--window-size=1200,800", "--screenshot="+picture)
	file := must(os.Open(picture))(t)
	defer file.Close()
	if !hasRed(must(png.Decode(file))(t)) {
		t.Error("the refusals are not red, so the style sheet was not applied")
	}
}

func hasRed(picture image.Image) bool {
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if r, g, b, _ := picture.At(x, y).RGBA(); r>>8 == 0xb8 && g>>8 == 0x22 && b>>8 == 0x2d {
				return true
			}
		}
	}
	return false
}
