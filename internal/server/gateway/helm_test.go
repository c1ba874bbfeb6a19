package gateway_test

import (
	"net/http/httptest"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockhelm"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func TestHelmReplays(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "helm")
	charts := &mockhelm.Repository{}
	charts.Add("app", "1.0.0")
	charts.Add("app", "1.1.0")
	charts.Archives = "https://files.example.com/"
	charts.Add("db", "v0.1.0")
	charts.Add("extra", "3.0.0")
	server := httptest.NewServer(charts)
	defer server.Close()
	upstreams := map[string]string{"charts.example.com": server.URL, "files.example.com": server.URL}
	const prelude = `REPO=https://charts.example.com/stable; names() { sed -n 's/^  name: //p'; }; `
	const script = prelude + `
		helm repo add stable $REPO >&2
		helm repo add unused https://charts.example.com/unused >&2
		helm repo update >&2
		helm template x stable/app | names
		helm pull --repo $REPO app --version 1.0.0; ls *.tgz
		mkdir top
		printf 'apiVersion: v2\nname: top\nversion: 1.0.0\ndependencies:\n- {name: db, version: 0.1.0, repository: "%s"}\n' $REPO > top/Chart.yaml
		helm dependency update top >&2; ls top/charts`
	const output = "app-1.1.0\napp-1.0.0.tgz\ndb-v0.1.0.tgz\n"

	recorder := newProject(t, upstreams)
	recorded := recorder.run(online, script)
	expect.Equal(t, "the first output", recorded.stdout, output)
	expect.Equal(t, "pins", describe(recorded.pins()), "app:1.0.0:false app:1.1.0:true chart:https://charts.example.com/unused/index.yaml db:v0.1.0:true")

	charts.Add("app", "2.0.0")
	charts.Add("db", "v0.2.0")
	recorder.lock(recorded.pins())
	expect.Equal(t, "online with pins", recorder.run(online, script).stdout, output)
	added := recorder.run(online, prelude+"helm pull --repo $REPO app --version 2.0.0; helm pull --repo $REPO extra")
	expect.Equal(t, "new pins", describe(added.pins()), "app:2.0.0:true extra:3.0.0:true")

	replayer := newProject(t, upstreams)
	replayer.lock(recorded.pins())
	empty := replayer.try(offline, prelude+"helm pull --repo $REPO db")
	expect.Equal(t, "refused before a pull", empty.names(api.Refused), []string{"https://files.example.com/db-v0.1.0.tgz"})
	replayer.pull()
	server.Close()
	replayed := replayer.run(offline, script+"; helm search repo stable/db -o yaml")
	expect.Contains(t, replayed.stdout, output, "The chart db")
	expect.Equal(t, "the replay's pins", replayed.pins(), recorded.pins())
}

func TestHelmRangesChooseWhatWasLocked(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "helm")
	charts := &mockhelm.Repository{}
	for _, version := range []string{"1.1.0", "1.1.1", "1.2.0", "2.0.0", "3.0.0-rc.1"} {
		charts.Add("app", version)
	}
	charts.Add("old", "1.0.0")
	charts.Add("old", "1.0.1")
	server := httptest.NewServer(charts)
	defer server.Close()
	upstreams := map[string]string{"charts.example.com": server.URL}
	const prelude = `helm repo add r https://charts.example.com >&2
		show() { helm template x "r/$1" --version "$2" | sed -n 's/^  name: //p'; }; `
	const script = prelude + `show app '~1.1'; show app '^1.1'; show app ''; show old 1.0.0`
	const output = "app-1.1.1\napp-1.2.0\napp-2.0.0\nold-1.0.0\n"

	recorder := newProject(t, upstreams)
	recorded := recorder.run(online, script)
	expect.Equal(t, "the first output", recorded.stdout, output)
	for _, version := range []string{"1.1.2", "1.2.1", "1.3.0", "2.1.0", "3.0.0"} {
		charts.Add("app", version)
	}
	recorder.lock(recorded.pins())
	expect.Equal(t, "online with pins", recorder.run(online, script).stdout, output)

	others := recorder.run(online, prelude+`show app 1.3.0; show app '^3'; show old ''`)
	expect.Equal(t, "what no pin answers for", others.stdout, "app-1.3.0\napp-3.0.0\nold-1.0.1\n")
	expect.Equal(t, "offline, with newer charts stored", recorder.run(offline, script).stdout, output)
}

func TestPrivateChartInARegistry(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "helm")
	registry := mockregistry.Start(t, mockregistry.Options{Token: true, Username: "me", Password: "secret"})
	recorder := newProject(t, map[string]string{"ghcr.io": registry.URL})
	publish := func(version string) {
		recorder.run(online, `mkdir app; printf 'apiVersion: v2\nname: app\nversion: `+version+`\n' >app/Chart.yaml; helm package app
			no_proxy=127.0.0.1 helm push --plain-http --username me --password secret app-*.tgz oci://`+registry.Host+`/org`)
	}
	const login = "helm registry login ghcr.io --username me --password secret >&2; "
	const show = "helm show chart oci://ghcr.io/org/app --version '^1'"

	publish("1.0.0")
	expect.Contains(t, recorder.try(online, show).stderr, "401")
	recorded := recorder.run(online, login+show)
	expect.Contains(t, recorded.stdout, "version: 1.0.0")
	pin := api.Pin{Name: recorded.rows[0].Name, Digest: recorded.rows[0].Digest}
	expect.Equal(t, "the name", pin.Name, "ghcr.io/org/app:1.0.0")
	expect.Contains(t, recorder.run(offline, login+show).stdout, "version: 1.0.0")

	publish("1.1.0")
	expect.OK(t, recorder.kreg.HandOver(t.Context(), api.Handover{Project: recorder.kreg.Project(), Pins: []api.Pin{pin}}))
	expect.Contains(t, recorder.run(online, login+show).stdout, "version: 1.0.0")
	expect.Contains(t, recorder.run(online, login+"helm show chart oci://ghcr.io/org/app --version 1.1.0").stdout, "version: 1.1.0")
	expect.Contains(t, recorder.run(offline, login+show).stdout, "version: 1.0.0")
}
