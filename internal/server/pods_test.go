package server_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/miekg/dns"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

// node is the agent of a node of the cluster dev. Its address is that of the test.
type node struct {
	api.NodeState
	t      *testing.T
	states *json.Decoder
	leave  func()
}

func (k *kreg) node(project string) *node { return k.nodeAt(project, "127.0.0.1") }

func (k *kreg) nodeAt(project, address string) *node {
	ctx, leave := context.WithTimeout(k.t.Context(), 5*time.Minute)
	k.t.Cleanup(leave)
	req := expect.Must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+k.Address()+api.NodesPath+"?address="+address, nil))
	req.Host = "kreg:5001"
	req.Header.Set(api.ClusterHeader, "dev")
	req.Header.Set(api.ProjectHeader, project)
	req.Header.Set(api.HomeHeader, "localhost:5001")
	resp := expect.Must(http.DefaultClient.Do(req)) //nolint:bodyclose // The clean-up closes it.
	k.t.Cleanup(func() { resp.Body.Close() })
	n := &node{t: k.t, states: json.NewDecoder(resp.Body), leave: leave}
	expect.OK(k.t, n.states.Decode(&n.NodeState))
	return n
}

func (n *node) awaitOffline(offline bool) {
	n.t.Helper()
	for n.Offline != offline {
		expect.OK(n.t, n.states.Decode(&n.NodeState))
	}
}

// pod returns a client whose connections the node redirects, and which trusts one CA.
func (n *node) pod(ca string) *suite {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	gateway := fmt.Sprint("127.0.0.1:", n.Ports.Gateway)
	transport := &http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", gateway) },
		TLSClientConfig: &tls.Config{RootCAs: roots},
	}
	n.t.Cleanup(transport.CloseIdleConnections)
	return &suite{t: n.t, http: &http.Client{Transport: transport}}
}

// lookUp returns a name's addresses, or else the answer's code.
func (n *node) lookUp(network, name string, kind uint16) string {
	n.t.Helper()
	port := n.Ports.DNS
	if network == "tcp" {
		port = n.Ports.DNSTCP
	}
	client := dns.Client{Net: network, Timeout: time.Minute}
	answer, _, err := client.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), fmt.Sprint("127.0.0.1:", port))
	expect.OK(n.t, err)
	if len(answer.Answer) == 0 {
		return dns.RcodeToString[answer.Rcode]
	}
	return dns.Field(answer.Answer[0], 1)
}

// resolves waits, since offline a name server that is slow counts as one that does not know the name.
func (n *node) resolves(name, want string) {
	n.t.Helper()
	expect.Eventually(n.t, time.Minute, name+" is "+want, func() bool { return n.lookUp("udp", name, dns.TypeA) == want })
}

// startResolver is an engine's name server. It returns its address, and a way to ask what it was asked.
func startResolver(t *testing.T, addresses map[string]string) (address string, wasAsked func(name string) bool) {
	var asked sync.Map
	socket := expect.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { socket.Close() })
	resolver := &dns.Server{PacketConn: socket, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		name := query.Question[0].Name
		asked.Store(name, true)
		answer := new(dns.Msg).SetRcode(query, dns.RcodeNameError)
		if ip := addresses[strings.TrimSuffix(name, ".")]; ip != "" {
			answer.Rcode = dns.RcodeSuccess
			answer.Answer = []dns.RR{expect.Must(dns.NewRR(name + " A " + ip))}
		}
		_ = w.WriteMsg(answer)
	})}
	go func() { _ = resolver.ActivateAndServe() }()
	return socket.LocalAddr().String(), func(name string) bool {
		_, ok := asked.Load(name + ".")
		return ok
	}
}

// rowsOf returns a project's record as "CLUSTER NAME SOURCE".
func (k *kreg) rowsOf(project string) (rows []string) {
	for _, row := range expect.Must(k.of(project).Record(k.t.Context())).Pulls {
		rows = append(rows, fmt.Sprintf("%s %s %s", row.Cluster, row.Name, row.Source))
	}
	return rows
}

func TestPodIsServedLikeTheHostsClients(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, binary("1"))
	n := k.node(projectA)
	pod := n.pod(n.CA)
	pod.get(fileURL, binary("1"))
	pod.get("https://"+api.PodProbeHost+"/", "dev")
	expect.Equal(t, "rows", k.rowsOf(projectA), []string{"dev " + fileURL + " network"})
	pod.get("http://example.com/app.yaml", binary("1"))

	k.lock(projectA, filePin(fileURL, binary("1")))
	host.File(fileURL, binary("2"))
	k.online(projectB).get(fileURL, binary("2"))
	pod.get(fileURL, binary("1"))
}

func TestNodeIsSealedForAsLongAsItsRun(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, "text")
	n := k.node(projectA)
	expect.Equal(t, "offline at first", n.Offline, false)
	run := k.offline(projectA)
	check(k.ClaimCluster(t.Context(), run.ID, "dev"))
	n.awaitOffline(true)
	pod := n.pod(n.CA)
	pod.want(403, "kreg is offline", "GET", fileURL)
	k.want(404, "GET", "/v2/quay.io/org/app/manifests/1", "")
	run.wantRows("file "+fileURL+" refused", "quay.io/org/app:1 refused")

	run.End()
	n.awaitOffline(false)
	pod.get(fileURL, "text")
	k.goOffline()
	n.awaitOffline(true)
	expect.Equal(t, "offline after a restart", k.restart().node(projectA).Offline, true)
}

func TestPodsNames(t *testing.T) {
	t.Parallel()
	const real = "198.51.100.7"
	resolver, wasAsked := startResolver(t, map[string]string{
		"new.dev": real, "secret.dev": real, "direct.dev": real, "intranet.test": real,
		"kind-registry": "127.0.0.9", "minio.test": "127.0.0.8", "host.docker.internal": "192.168.65.254",
	})
	mock := mockregistry.Start(t, mockregistry.Options{})
	k := start(t, server.Options{Overlay: mapped("named.dev:5000", mock.URL, "kind-registry:5000", mock.URL), Resolver: resolver})
	k.push("docker.io/library/app:1", newImage())
	k.push("own.dev:1", newImage())
	for _, item := range []api.Item{{Name: "https://stored.dev/a"}, {Name: "https://private.dev/a", Private: true}} {
		item.Kind = api.KindFile
		expect.Must(k.of(projectB).PutFile(t.Context(), api.StoredFile{Key: item.Name, Item: item}, strings.NewReader("text")))
	}
	k.lock(projectB, filePin("https://theirs.dev/a", "text"))
	check(k.HandOver(t.Context(), api.Handover{
		Project:  projectA,
		Pins:     []api.Pin{{Name: "pinned.dev/app:1", Digest: digestOf(newImage())}},
		Items:    []api.Item{filePin("https://locked.dev/a", "text")},
		Settings: &api.Settings{Direct: []string{"direct.dev", "minio.test:9000"}},
	}))
	n := k.node(projectA)
	inEitherMode := func() {
		for _, name := range []string{"named.dev", "registry-1.docker.io", "stored.dev", "pinned.dev", "LOCKED.dev"} {
			n.resolves(name, api.PodGatewayAddress)
		}
		for _, name := range []string{"own.dev", "private.dev", "theirs.dev", "www.locked.dev", "web.nosuchns", "nosuch"} {
			n.resolves(name, "NXDOMAIN")
		}
		n.resolves("kind-registry", "127.0.0.9")
		n.resolves("minio.test", "127.0.0.8")
		n.resolves("host.docker.internal", "192.168.65.254")
		expect.Equal(t, "over TCP", n.lookUp("tcp", "locked.dev", dns.TypeA), api.PodGatewayAddress)
		expect.Equal(t, "for IPv6", n.lookUp("udp", "locked.dev", dns.TypeAAAA), "NOERROR")
	}
	inEitherMode()
	n.resolves("new.dev", real)
	n.resolves("direct.dev", real)

	k.goOffline()
	inEitherMode()
	n.resolves("secret.dev", "NXDOMAIN")
	expect.Equal(t, "an internet name was passed on", wasAsked("secret.dev"), false)
	expect.Equal(t, "a name that leads outside", n.lookUp("udp", "intranet.test", dns.TypeA), "NXDOMAIN")
	n.resolves("direct.dev", api.PodGatewayAddress)
}

func TestPodThatRefusesTheCAIsCuredByDirect(t *testing.T) {
	t.Parallel()
	k, host := startGateway(t)
	host.File(fileURL, "text")
	n := k.node(projectA)
	expect.Error(t, n.pod(host.CA).failure("GET", fileURL), "certificate")
	expect.Eventually(t, time.Minute, "the host is named", func() bool { return len(k.rowsOf(projectA)) > 0 })
	expect.Equal(t, "rows", k.rowsOf(projectA), []string{"dev example.com:443 failed"})
	expect.Contains(t, expect.Must(k.of(projectA).Record(t.Context())).Pulls[0].Reason, "in a pod", "direct:")

	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: &api.Settings{Direct: []string{"example.com"}}}))
	pod := n.pod(host.CA)
	pod.get("https://example.com/example.com/app.yaml", "text")

	// The tunnel that is open does not outlast being online.
	run := k.offline(projectA)
	check(k.ClaimCluster(t.Context(), run.ID, "dev"))
	n.awaitOffline(true)
	expect.Eventually(t, time.Minute, "the tunnel is refused", func() bool {
		return pod.failure("GET", "https://example.com/example.com/app.yaml") != nil && len(run.rows()) > 0
	})
	run.wantRows("live example.com:443 refused")
}

func TestPodHasTheRightsOfANode(t *testing.T) {
	t.Parallel()
	mock := mockregistry.Start(t, mockregistry.Options{Token: true, Username: "me", Password: "pw"})
	k := start(t, server.Options{})
	quay := api.Upstream{URL: mock.URL, Credentials: &api.Credentials{Username: "me", Password: "pw"}}
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: &api.Settings{Upstreams: map[string]api.Upstream{"quay.io": quay}}}))
	n := k.node(projectA)
	pod := n.pod(n.CA)

	pod.wantPull("quay.io/org/app:1", authn.Anonymous, mock.Image("org/app:1"))
	expect.Equal(t, "rows", k.rowsOf(projectA), []string{"dev quay.io/org/app:1 network"})
	expect.Error(t, pod.tryPush("quay.io/org/new:1", authn.Anonymous, newImage()))
	expect.OK(t, pod.tryPush("quay.io/org/new:1", &authn.Basic{Username: "me", Password: "pw"}, newImage()))
	expect.OK(t, k.online(projectA).tryPush("quay.io/org/new:1", authn.Anonymous, newImage()))

	// Not even a run that may reach private addresses lends its pods that.
	run := k.run(projectA, api.NewRun{AllowPrivate: true})
	check(k.ClaimCluster(t.Context(), run.ID, "dev"))
	pod.want(403, "loopback", "GET", "http://"+k.Address()+api.StatusPath)
	pod.want(400, "cannot be for a proxy", "CONNECT", "http://quay.io:443")
}

func TestOnlyNodesAreServedAsPods(t *testing.T) {
	t.Parallel()
	k, _ := startGateway(t)
	k.want(400, "POST", api.NodesPath, "")
	k.want(400, "POST", api.NodesPath+"?address=node", "", api.ClusterHeader, "dev")
	expect.Equal(t, "ports behind NAT", k.nodeAt(projectA, "172.18.0.2").Ports, api.NodePorts{})

	n := k.node(projectA)
	n.leave()
	n.resolves("example.com", "REFUSED")
	expect.Error(t, n.pod(n.CA).failure("GET", fileURL))
}

func TestRegistriesDropIn(t *testing.T) {
	t.Parallel()
	k := start(t, server.Options{})
	k.push("registry.test:5000/app:1", newImage())
	k.push("direct.test/app:1", newImage())
	check(k.HandOver(t.Context(), api.Handover{Project: projectA, Settings: &api.Settings{Direct: []string{"direct.test"}}}))
	k.lock(projectB) // so that it, and not the node's, is the project of requests that name none
	own := "[[registry]]\nprefix = '%s'\nlocation = 'kreg:5001'\ninsecure = true\n\n"
	expect.Equal(t, "registries.conf", k.node(projectA).Registries,
		fmt.Sprintf(own+own+own, "127.0.0.1:5001", "kreg:5001", "localhost:5001")+`[[registry]]
prefix = 'registry.test:5000'
location = 'registry.test:5000'

[[registry.mirror]]
location = 'kreg:5001/registry.test__5000'
insecure = true
`)
	// Such a client sends none of kreg's headers.
	k.want(200, "GET", "/v2/registry.test__5000/app/manifests/1", "")
	expect.Equal(t, "rows", k.rowsOf(projectA), []string{"dev registry.test:5000/app:1 stand-in"})
}
