package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/projects"
)

// unnamedHost stands for the host of a client that calls an IP address, which TLS does not tell.
const unnamedHost = "an-ip-address.invalid"

var (
	errPodDistrusts = errors.New("a client in a pod did not accept kreg's CA; recreate the pod if it is older than " +
		"the wiring, make it read /.kreg/kreg-ca.crt, or add the host to direct: in kreg.yaml")
	errPodUnnamed = errors.New("a client in a pod called an IP address over TLS, " +
		"so kreg cannot know which certificate it expects; have it use a host name")
)

// Cluster is a project's cluster.
type Cluster struct {
	// Dir is the folder of the project, or api.NoProject.
	Dir  string
	Name string
}

// ProjectOf returns the project as a cluster has it now: offline if the daemon is, or a run that has claimed it.
func (g *Gateway) ProjectOf(cluster Cluster) projects.Project {
	merged, _ := g.ClusterRun(cluster.Dir, cluster.Name)
	return g.projects.OfRun(merged)
}

// ServePod answers a connection that a pod meant for an outside host, and that its
// node has redirected. The connection is closed when ctx ends, which may be after ServePod returns.
func (g *Gateway) ServePod(ctx context.Context, conn net.Conn, cluster Cluster) {
	opened := &tunnel{
		Conn:    conn,
		reader:  bufio.NewReader(conn),
		cluster: cluster,
		release: context.AfterFunc(ctx, func() { _ = conn.Close() }),
	}
	secured, ok := g.greetPod(ctx, opened)
	if !ok {
		_ = opened.Close()
		return
	}
	_ = g.inner.Serve(&oneConnection{conn: secured}) // it returns once it has the connection
}

// greetPod returns the connection on which a pod will speak HTTP, unless there is nothing more to do.
func (g *Gateway) greetPod(ctx context.Context, opened *tunnel) (net.Conn, bool) {
	name, err := opened.peekServerName()
	if err != nil {
		return nil, false
	}
	host := net.JoinHostPort(cmp.Or(name, unnamedHost), "443")
	direct, isDirect := g.ProjectOf(opened.cluster).Policy.DirectHost(name)
	if isDirect && strings.Contains(direct, ":") {
		host = direct
	}
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Scheme: "https", Host: host}}
	request, done, err := g.newPodRequest(connect.WithContext(ctx), opened.cluster)
	if err != nil {
		return nil, false
	}
	defer done()
	if isDirect {
		// The failure is in the record, and TLS has no way to tell the client.
		_ = request.joinDirect(func() (*tunnel, error) { return opened, nil })
		return nil, false
	}

	config, err := g.authority.configFor(request.URL.Hostname())
	if err != nil {
		return nil, false
	}
	secured, err := opened.handshake(config)
	if err == nil {
		return secured, true
	}
	reason := explainHandshake(err)
	if errors.Is(reason, errDistrusted) {
		reason = errPodDistrusts
		if name == "" {
			reason = errPodUnnamed
		}
	}
	if reason != nil {
		request.recordMiss(request.tunnelItem(), api.Failed, reason)
	}
	return nil, false
}

// peekServerName returns the host that a TLS client asks for, or "", and leaves its greeting unread.
func (t *tunnel) peekServerName() (name string, err error) {
	if err := t.SetDeadline(time.Now().Add(headerTimeout)); err != nil {
		return "", err
	}
	first, err := t.reader.Peek(1)
	if err != nil {
		return "", err
	}
	if first[0] == tlsHandshakeRecord {
		var greeting bytes.Buffer
		config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = strings.ToLower(hello.ServerName)
			return nil, io.EOF
		}}
		_ = tls.Server(muted{t, io.TeeReader(t.reader, &greeting)}, config).Handshake() // it is made to fail
		t.reader = bufio.NewReader(io.MultiReader(&greeting, t.reader))
	}
	if len(name) > api.MaxNameLength {
		return "", errLongName
	}
	return name, t.SetDeadline(time.Time{})
}

// muted is a connection whose writes go nowhere.
type muted struct {
	net.Conn
	reader io.Reader
}

func (m muted) Read(p []byte) (int, error)  { return m.reader.Read(p) }
func (m muted) Write(p []byte) (int, error) { return len(p), nil }

// servePod answers one request of a pod, whose Host is all that tells where it was going.
func (g *Gateway) servePod(w http.ResponseWriter, r *http.Request, cluster Cluster) {
	if r.Method == http.MethodConnect || r.Host == "" {
		writeReason(w, http.StatusBadRequest, "a pod's request needs a Host header, and cannot be for a proxy")
		return
	}
	if r.Host == api.PodProbeHost {
		_, _ = io.WriteString(w, cluster.Name) // the client has left
		return
	}
	r.URL.Host = r.Host
	request, done, err := g.newPodRequest(r, cluster)
	if err != nil {
		g.writeError(w, err)
		return
	}
	defer done()
	g.serve(w, request)
}

// newPodRequest finds the run for each request anew, since a pod's connection may outlast one.
func (g *Gateway) newPodRequest(r *http.Request, cluster Cluster) (request *Request, done func(), err error) {
	run, done, err := g.runOfPods(cluster)
	if err != nil {
		return nil, nil, err
	}
	request = g.newRequest(r, run)
	request.project = g.ProjectOf(cluster)
	request.cluster = cluster.Name
	return request, done, nil
}
