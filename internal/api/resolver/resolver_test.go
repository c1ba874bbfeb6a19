package resolver_test

import (
	"errors"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/api/resolver"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/upstream"
)

func app() imageref.Ref { return imageref.Ref{Repository: "quay.io/t/app", Tag: "1"} }

func digestOf(content v1.Image) string { return expect.Must(content.Digest()).String() }

// private returns a resolver that has a login for quay.io, which its kreg lacks.
func private(t *testing.T) (*resolver.Resolver, *mockregistry.Server) {
	quay := mockregistry.Start(t, mockregistry.Options{Username: "me", Password: "pw"})
	r := inprocess.Start(t, map[string]string{"quay.io": quay.URL}).Resolver(t)
	login := upstream.Upstream{URL: quay.URL, Credential: upstream.Credential{Username: "me", Password: "pw"}}
	r.Upstreams = expect.Must(upstream.New(upstream.Options{Upstreams: map[string]upstream.Upstream{"quay.io": login}}))
	return r, quay
}

func TestWhatKregCannotGetComesFromTheUpstreamByItsPin(t *testing.T) {
	r, quay := private(t)
	pinned := digestOf(quay.Image("t/app:1"))
	r.Lock.Set(app().WithDigest(pinned))
	quay.Image("t/app:1")
	for _, daemon := range []string{"running", "down"} {
		if daemon == "down" {
			r.Kreg = nil
		}
		m := expect.Must(image.Read(t.Context(), r.Repository(app()), "1"))
		expect.Equal(t, "the digest with the daemon "+daemon, m.Digest.String(), pinned)
		expect.Must(m.ConfigFile(t.Context()))
	}
}

func TestAStandInOutranksThePinExceptForAPull(t *testing.T) {
	r, quay := private(t)
	pinned := digestOf(quay.Image("t/app:1"))
	r.Lock.Set(app().WithDigest(pinned))
	standIn := expect.Must(image.FromImage(t.Context(), quay.Image("t/other:1")))
	expect.OK(t, r.Kreg.Store(t.Context(), standIn, nil, app()))

	expect.Equal(t, "as a pod", expect.Must(r.Repository(app()).Resolve(t.Context(), "1")), standIn.Digest.String())
	expect.Equal(t, "direct", expect.Must(r.Direct(app()).Resolve(t.Context(), "1")), pinned)
}

func TestOfflineOnlyAPullAsksTheUpstream(t *testing.T) {
	r, quay := private(t)
	want := digestOf(quay.Image("t/app:1"))
	r.Settings.Offline = true
	expect.OK(t, r.Kreg.SetSettings(t.Context(), r.Settings))

	if _, err := r.Repository(app()).Resolve(t.Context(), "1"); !errors.Is(err, image.ErrNotFound) || quay.Count("", "") > 0 {
		t.Errorf("got %v after %v", err, quay.Requests())
	}
	expect.Equal(t, "direct", expect.Must(r.Direct(app()).Resolve(t.Context(), "1")), want)
}
