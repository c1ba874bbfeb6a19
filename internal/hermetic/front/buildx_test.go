package front_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"

	control "github.com/moby/buildkit/api/services/control"
	gateway "github.com/moby/buildkit/frontend/gateway/pb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/fakeengine"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// fakeBridge has one Dockerfile, and answers a frontend's run with that frontend's options.
type fakeBridge struct {
	gateway.UnimplementedLLBBridgeServer
	dockerfile string
}

func (b fakeBridge) Solve(_ context.Context, request *gateway.SolveRequest) (*gateway.SolveResponse, error) {
	result := &gateway.Result{Metadata: map[string][]byte{}}
	for key, value := range request.FrontendOpt {
		result.Metadata[key] = []byte(value)
	}
	return &gateway.SolveResponse{Result: result}, nil
}

func (b fakeBridge) ReadFile(context.Context, *gateway.ReadFileRequest) (*gateway.ReadFileResponse, error) {
	return &gateway.ReadFileResponse{Data: []byte(b.dockerfile)}, nil
}

type fakeControl struct {
	control.UnimplementedControlServer
}

func (fakeControl) Solve(context.Context, *control.SolveRequest) (*control.SolveResponse, error) {
	return &control.SolveResponse{}, nil
}

func (fakeControl) Status(request *control.StatusRequest, stream control.Control_StatusServer) error {
	_ = stream.Send(&control.StatusResponse{Vertexes: []*control.Vertex{{Name: request.Ref}}})
	return status.Error(codes.Aborted, "the end")
}

// serveBuildKit gives the engine a /grpc.
func (r *rig) serveBuildKit(dockerfile string) {
	server := grpc.NewServer()
	gateway.RegisterLLBBridgeServer(server, fakeBridge{dockerfile: dockerfile})
	control.RegisterControlServer(server, fakeControl{})
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(server.Stop)
	r.routes.HandleFunc("POST /grpc", func(w http.ResponseWriter, _ *http.Request) {
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		conn := expect.Must(net.Dial("tcp", listener.Addr().String()))
		_, _ = io.WriteString(client, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		go func() {
			_, _ = io.Copy(conn, client)
			conn.Close()
		}()
		_, _ = io.Copy(client, conn)
	})
}

func (s *session) buildKit() *grpc.ClientConn {
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return s.DialHijack(ctx, "/grpc", "h2c", nil) }
	conn := expect.Must(grpc.NewClient("passthrough:///front", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials())))
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

// solve returns the options that the frontend is run with.
func (s *session) solve(options map[string]string) (map[string][]byte, error) {
	request := &gateway.SolveRequest{Frontend: "dockerfile.v0", FrontendOpt: options}
	response, err := gateway.NewLLBBridgeClient(s.buildKit()).Solve(s.t.Context(), request)
	return response.GetResult().GetMetadata(), err
}

func TestBuildxIsGivenItsImages(t *testing.T) {
	r := newRig(t, fakeengine.DockerContainerd, mockregistry.Options{})
	frontend, base, tool := r.upstream.Image("org/frontend:1"), r.upstream.Image("org/app:1"), r.upstream.Image("org/tool:1")
	byDigest := "quay.test/org/app@" + digestOf(base)
	r.serveBuildKit("# syntax=quay.test/org/frontend:1\nFROM quay.test/org/unused\nFROM " + byDigest +
		"\nCOPY --from=tool / /\nCOPY --from=folder / /\n")
	s := r.start(false)

	options, err := s.solve(map[string]string{
		"context:tool":       "docker-image://quay.test/org/tool:1",
		"context:folder":     "local:folder",
		"image-resolve-mode": "pull",
	})
	expect.OK(t, err)
	expect.Equal(t, "the mode", string(options["image-resolve-mode"]), "local")
	loaded := strings.TrimPrefix(string(options["context:"+byDigest+"::linux/"+runtime.GOARCH]), "docker-image://")
	expect.Equal(t, "the base", r.fake.ImageID(loaded), idOf(base))
	expect.Equal(t, "the frontend", r.fake.ImageID("quay.test/org/frontend:1"), idOf(frontend))
	s.recorded("quay.test/org/frontend:1 "+digestOf(frontend), "quay.test/org/app "+digestOf(base), "quay.test/org/tool:1 "+digestOf(tool))
}

func TestAnOldBuildKitIsRefusedADigestOffline(t *testing.T) {
	r := newDockerRig(t)
	byDigest := "quay.test/org/app@" + digestOf(r.upstream.Image("org/app:1"))
	r.serveBuildKit("FROM " + byDigest)
	online := r.start(false)
	expect.Must(online.solve(nil))
	expect.Contains(t, online.warnings(), byDigest, "DOCKER_BUILDKIT=0")
	_, err := r.start(true).solve(nil)
	expect.Error(t, err, byDigest, "refused offline")
}

func TestBuildxOwnsWhatItExportsAndCannotPushOffline(t *testing.T) {
	r := newRig(t, fakeengine.DockerContainerd, mockregistry.Options{})
	r.serveBuildKit("")
	r.pin(app, r.upstream.Image("org/app:1"))
	built := r.fake.AddImage(fakeengine.Image{Tags: []string{app}})
	s := r.start(true)
	export := func(push string) error {
		exporter := &control.Exporter{Attrs: map[string]string{"name": "localhost/other," + app, "push": push}}
		_, err := control.NewControlClient(s.buildKit()).Solve(t.Context(), &control.SolveRequest{Exporters: []*control.Exporter{exporter}})
		return err
	}
	expect.OK(t, export("false"))
	expect.Equal(t, "the image", s.inspect(app).ID, built)
	expect.Error(t, export("true"), app, "a push")
}

func TestOtherCallsOfBuildKitPassUnchanged(t *testing.T) {
	r := newDockerRig(t)
	r.serveBuildKit("")
	builder := control.NewControlClient(r.start(false).buildKit())
	stream := expect.Must(builder.Status(t.Context(), &control.StatusRequest{Ref: "build"}))
	expect.Equal(t, "the message", expect.Must(stream.Recv()).Vertexes[0].Name, "build")
	_, err := stream.Recv()
	expect.Equal(t, "the stream's end", status.Code(err), codes.Aborted)
	_, err = builder.Info(t.Context(), &control.InfoRequest{})
	expect.Equal(t, "a call with no answer", status.Code(err), codes.Unimplemented)
}

// buildx sends no login with a build.
func TestBuildxUsesTheStoredLogin(t *testing.T) {
	r := newRig(t, fakeengine.DockerContainerd, mockregistry.Options{Username: "user", Password: "secret"})
	base := r.upstream.Image("org/app:1")
	r.serveBuildKit("FROM " + app)
	options := r.kreg.Upstreams.Options()
	options.Keychain = func(_ context.Context, host string) upstream.Credential {
		return map[string]upstream.Credential{"quay.test": {Username: "user", Password: "secret"}}[host]
	}
	r.kreg.Upstreams = expect.Must(upstream.New(options))
	s := r.start(false)
	_, err := s.solve(nil)
	expect.OK(t, err)
	s.recorded(app + " " + digestOf(base))
}
