package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// rig is quay.io/t/app and a parent, with the default time-outs on a fake clock.
type rig struct {
	network      *mockregistry.Network
	mock, parent *mockregistry.Server
	client       *Client
	app          *Repository
	log          *test.Hook
	started      time.Time
}

func onFakeClock(t *testing.T, opts mockregistry.Options, run func(*testing.T, rig)) {
	synctest.Test(t, func(t *testing.T) {
		network := new(mockregistry.Network)
		mock := network.Start(t, "quay.test", opts)
		mock.Image("t/app:1")
		parent := network.Start(t, "parent.test", mockregistry.Options{})
		log, hook := test.NewNullLogger()
		client := newClient(t, Options{
			Upstreams: map[string]Upstream{"quay.io": {URL: mock.URL}},
			Parent:    Upstream{URL: parent.URL},
			Dial:      network.Dial,
			Log:       log,
		})
		run(t, rig{network, mock, parent, client, client.Repository("quay.io", "t/app"), hook, time.Now()})
	})
}

func (r rig) wantElapsed(t *testing.T, least, most time.Duration) {
	t.Helper()
	if got := time.Since(r.started); got < least || got > most {
		t.Errorf("the fake clock moved by %s, want %s to %s", got, least, most)
	}
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	for _, path := range []string{"/manifests/", "/token"} {
		onFakeClock(t, mockregistry.Options{Token: true}, func(t *testing.T, r rig) {
			r.mock.Fail(mockregistry.Fault{Path: path, Status: 429})
			time.AfterFunc(4*time.Minute, r.mock.Heal)
			_, err := r.app.Manifest(t.Context(), "1")
			expect.OK(t, err)
			r.wantElapsed(t, 4*time.Minute, 4*time.Minute+30*time.Second)
			if n := r.mock.Count("", path); n > 32 {
				t.Errorf("%d requests, want a back-off", n)
			}
			expect.Contains(t, r.log.Entries[0].Message, "quay.test limits the rate", "for up to 5m0s")
			if n := len(r.log.Entries); n > 9 {
				t.Errorf("%d warnings, want at most two a minute", n)
			}
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for _, status := range []int{429, 503} {
		for _, asDate := range []bool{false, true} {
			onFakeClock(t, mockregistry.Options{}, func(t *testing.T, r rig) {
				after := "90"
				if asDate {
					after = time.Now().Add(90 * time.Second).UTC().Format("Mon, 02 Jan 2006 15:04:05 GMT")
				}
				r.mock.Fail(mockregistry.Fault{Status: status, Times: 1, Header: map[string]string{"Retry-After": after}})
				_, err := r.app.Head(t.Context(), "1")
				expect.OK(t, err)
				r.wantElapsed(t, 90*time.Second, 90*time.Second)
				expect.Contains(t, r.log.LastEntry().Message, "retry after 1m30s")
			})
		}
	}
}

func TestLastingRateLimitCostsOneWait(t *testing.T) {
	onFakeClock(t, mockregistry.Options{}, func(t *testing.T, r rig) {
		r.mock.Fail(mockregistry.Fault{Status: 429})
		for range 3 {
			if _, err := r.app.Head(t.Context(), "1"); !errors.Is(err, ErrRateLimited) {
				t.Errorf("got %v", err)
			}
		}
		r.wantElapsed(t, 4*time.Minute, 5*time.Minute)
	})
}

func TestRateLimitedParentIsNotWaitedFor(t *testing.T) {
	onFakeClock(t, mockregistry.Options{}, func(t *testing.T, r rig) {
		r.parent.Fail(mockregistry.Fault{Status: 429})
		if _, err := r.client.Parent("quay.io", "t/app").Head(t.Context(), "1"); !errors.Is(err, ErrRateLimited) {
			t.Errorf("got %v", err)
		}
		r.wantElapsed(t, 0, parentRetryWindow)
	})
}

func TestCancellingEndsAWaitAndBlamesNoHost(t *testing.T) {
	for _, fault := range []mockregistry.Fault{{Status: 429}, {Hang: true}} {
		onFakeClock(t, mockregistry.Options{}, func(t *testing.T, r rig) {
			r.mock.Fail(fault)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			_, err := r.app.Head(ctx, "1")
			expect.Error(t, err, "quay.test")
			r.wantElapsed(t, 10*time.Second, 10*time.Second)
			r.mock.Heal()
			_, err = r.app.Head(t.Context(), "1")
			expect.OK(t, err)
		})
	}
}

func TestSlowFirstByteIsWaitedFor(t *testing.T) {
	onFakeClock(t, mockregistry.Options{}, func(t *testing.T, r rig) {
		d, want := storeLayer(r.mock)
		r.mock.Fail(mockregistry.Fault{Path: "/manifests/", Delay: 35 * time.Second})
		r.mock.Fail(mockregistry.Fault{Path: "/blobs/", Delay: 3 * time.Minute})
		_, err := r.app.Manifest(t.Context(), "1")
		expect.OK(t, err)
		expect.Contains(t, r.log.LastEntry().Message, "still waiting for quay.test")
		if got, err := download(t, r.app, d); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes, error %v", len(got), err)
		}
	})
}

func TestDeadConnectionIsReplaced(t *testing.T) {
	for _, path := range []string{"/manifests/", "/token"} {
		onFakeClock(t, mockregistry.Options{Token: true}, func(t *testing.T, r rig) {
			r.mock.Fail(mockregistry.Fault{Path: path, Hang: true, Times: 1})
			_, err := r.app.Head(t.Context(), "1")
			expect.OK(t, err)
			r.wantElapsed(t, 20*time.Second, 21*time.Second)
		})
	}
}

func TestSilentHostCostsOneTimeout(t *testing.T) {
	for _, path := range []string{"/manifests/", "/token"} {
		onFakeClock(t, mockregistry.Options{Token: true}, func(t *testing.T, r rig) {
			r.mock.Fail(mockregistry.Fault{Path: path, Hang: true})
			var workers sync.WaitGroup
			for worker := range 4 {
				workers.Go(func() {
					for i := range 3 {
						_, err := r.client.Repository("quay.io", fmt.Sprintf("app%d-%d", worker, i)).Head(t.Context(), "1")
						if !errors.Is(err, context.DeadlineExceeded) {
							t.Errorf("got %v, want a time-out", err)
						}
					}
				})
			}
			workers.Wait()
			r.wantElapsed(t, time.Minute, time.Minute+time.Second)

			r.mock.Heal()
			time.Sleep(30 * time.Second)
			_, err := r.app.Head(t.Context(), "1")
			expect.OK(t, err)
		})
	}
}

func TestOneHungImageDoesNotBlockItsHost(t *testing.T) {
	onFakeClock(t, mockregistry.Options{}, func(t *testing.T, r rig) {
		r.mock.Fail(mockregistry.Fault{Path: "/hung/", Hang: true})
		time.AfterFunc(time.Second, func() { _, _ = r.app.Head(t.Context(), "1") })
		_, err := r.client.Repository("quay.io", "hung").Head(t.Context(), "1")
		expect.Error(t, err, "sent nothing")
		_, err = r.app.Head(t.Context(), "1")
		expect.OK(t, err)
	})
}

func TestSilentCDNCostsOneTimeoutAndSparesTheRegistry(t *testing.T) {
	onFakeClock(t, mockregistry.Options{RedirectBlobs: "http://cdn.test"}, func(t *testing.T, r rig) {
		r.network.Start(t, "cdn.test", mockregistry.Options{}).Fail(mockregistry.Fault{Hang: true})
		for _, content := range []string{"a", "b", "c"} {
			_, err := r.app.Blob(t.Context(), digest.FromString(content))
			expect.Error(t, err, "cdn.test", "sent nothing")
		}
		r.wantElapsed(t, 5*time.Minute, 5*time.Minute+time.Second)
		_, err := r.app.Head(t.Context(), "1")
		expect.OK(t, err)
	})
}

func TestTokenIsRenewedBeforeItExpires(t *testing.T) {
	onFakeClock(t, mockregistry.Options{Token: true}, func(t *testing.T, r rig) {
		for _, want := range []int{1, 1, 2} {
			_, err := r.app.Head(t.Context(), "1")
			expect.OK(t, err)
			expect.Equal(t, "tokens", r.mock.Count("", "/token"), want)
			time.Sleep(29 * time.Second)
		}
	})
}

func TestSlowTagListIsWhole(t *testing.T) {
	onFakeClock(t, mockregistry.Options{TagsPerPage: 1}, func(t *testing.T, r rig) {
		want := []string{"1", "2", "3", "4", "5", "6"}
		for _, tag := range want {
			r.mock.Image("t/app:" + tag)
		}
		r.mock.Fail(mockregistry.Fault{Delay: 15 * time.Second})
		expect.Equal(t, "the tags", expect.Must(r.app.Tags(t.Context())), want)
	})
}

func TestAsManyAttemptsAsContainerd(t *testing.T) {
	for _, fault := range []mockregistry.Fault{{Status: 408, Times: 4}, {Drop: true, Times: 4}} {
		onFakeClock(t, mockregistry.Options{}, func(t *testing.T, r rig) {
			r.mock.Fail(fault)
			_, err := r.app.Manifest(t.Context(), "1")
			expect.OK(t, err)
		})
	}
}
