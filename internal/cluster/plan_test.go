package cluster

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/containerd"
)

const testRecord = recordPrefix + "5001.json"

func testWiring() containerd.Wiring {
	return containerd.Wiring{Host: "localhost:5001", Endpoint: "kreg:5001", Fallback: true}
}

// apply carries out a plan on have, and checks that a second one is empty.
func apply(t *testing.T, have files, env []string, want containerd.Wiring, recordPath string) Plan {
	t.Helper()
	plan, err := newPlan(have, env, want, recordPath)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range plan.remove {
		delete(have, name)
	}
	maps.Copy(have, plan.write)
	if again, err := newPlan(have, env, want, recordPath); err != nil || len(again.write)+len(again.remove) > 0 {
		t.Errorf("a second run would write %v and remove %v (%v)", slices.Collect(maps.Keys(again.write)), again.remove, err)
	}
	return plan
}

func TestLegacyMirrorsOutliveOffline(t *testing.T) {
	have := files{configPath: []byte("version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry.mirrors.'docker.io']\nendpoint = ['http://mirror.test']")}
	hub := func() string { return string(have[hostsPath+"docker.io/hosts.toml"]) }
	if plan := apply(t, have, nil, testWiring(), testRecord); !plan.Config() || !strings.Contains(hub(), "mirror.test") {
		t.Fatalf("after attach:\n%s", hub())
	}
	// Rewiring does not know the endpoint or the mirrors; the node does.
	offline := containerd.Wiring{Host: "localhost:5001"}
	if plan := apply(t, have, nil, offline, testRecord); plan.Config() || strings.Contains(hub(), "mirror.test") || !strings.Contains(hub(), "kreg:5001") {
		t.Errorf("offline:\n%s", hub())
	}
	if apply(t, have, nil, testWiring(), testRecord); !strings.Contains(hub(), "mirror.test") {
		t.Errorf("online again:\n%s", hub())
	}
}

func TestUsersHostsAreKept(t *testing.T) {
	have := files{
		configPath:                              []byte("version = 2"),
		hostsPath + "mine.test/hosts.toml":      []byte("mine"),
		hostsPath + "localhost:5001/hosts.toml": []byte("kind's script"),
	}
	plan := apply(t, have, nil, testWiring(), testRecord)
	if string(have[hostsPath+"mine.test/hosts.toml"]) != "mine" || !slices.Equal(plan.Foreign, []string{"mine.test"}) {
		t.Errorf("foreign hosts: %v", plan.Foreign)
	}
	own := hostsPath + "localhost:5001/hosts.toml"
	if !strings.Contains(string(have[own]), "kreg:5001") || string(have[own+".before-kreg"]) != "kind's script" {
		t.Errorf("kreg's own host has:\n%s", have[own])
	}
}

func TestAnotherRegistryReplacesTheFirst(t *testing.T) {
	have := files{configPath: []byte("version = 2")}
	first := testWiring()
	first.Direct = []string{"corp.test"}
	apply(t, have, nil, first, testRecord)
	plan := apply(t, have, nil, containerd.Wiring{Host: "localhost:5002", Endpoint: "kreg-5002:5002"}, recordPrefix+"5002.json")
	for name := range have {
		if strings.Contains(name, "5001") || strings.Contains(name, "corp.test") {
			t.Errorf("%s is left", name)
		}
	}
	if plan.previous != "localhost:5001" {
		t.Errorf("previous = %q", plan.previous)
	}
}

func TestNewerRecordIsRefused(t *testing.T) {
	have := files{configPath: []byte("version = 2"), testRecord: []byte(`{"version": 2}`)}
	if _, err := newPlan(have, nil, testWiring(), testRecord); err == nil || !strings.Contains(err.Error(), "newer kreg") {
		t.Errorf("got %v", err)
	}
}

func TestNoProxyDropIn(t *testing.T) {
	for want, env := range map[string][]string{
		`Environment="NO_PROXY=a,kreg"`:                  {"HTTP_PROXY=http://p", "NO_PROXY=a"},
		`Environment="NO_PROXY=%%h\"\nExecStart=x,kreg"`: {"http_proxy=http://p", "no_proxy=%h\"\nExecStart=x"},
	} {
		if got := string(noProxyDropIn(env, "kreg:5001")); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("%q gives:\n%s", env, got)
		}
	}
	for _, env := range [][]string{nil, {"HTTP_PROXY="}, {"HTTP_PROXY=http://p", "NO_PROXY=a,kreg"}} {
		if got := noProxyDropIn(env, "kreg:5001"); got != nil {
			t.Errorf("%q gives:\n%s", env, got)
		}
	}
}
