// Package buildkit passes on the gRPC API of the BuildKit inside Docker, and lets
// its caller see a build before that starts. A build's files take another route,
// the client's session, which this package does not carry.
package buildkit

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Engine is the part of Docker's client that reaches BuildKit.
type Engine interface {
	DialHijack(ctx context.Context, path, protocol string, header map[string][]string) (net.Conn, error)
}

// Hooks are told of builds. An error fails the build.
type Hooks interface {
	// Exporting is called for each name of a build's result, before the build.
	Exporting(ctx context.Context, name string, push bool) error
	// Solving is called before a frontend runs, and may change its Attrs.
	Solving(ctx context.Context, build Build) error
	// Exported is called for each name of the result of a build that has succeeded.
	Exported(name string)
}

// Proxy serves the clients of one engine. The caller closes it.
type Proxy struct {
	hooks    Hooks
	server   *grpc.Server
	listener *listener
	// engine is made for the first build.
	engine func() (*grpc.ClientConn, error)
	// lifetime ends with Close.
	lifetime context.Context
	end      context.CancelFunc
}

// NewProxy returns a proxy that has not connected yet.
func NewProxy(engine Engine, hooks Hooks) *Proxy {
	p := &Proxy{hooks: hooks}
	p.lifetime, p.end = context.WithCancel(context.Background())
	p.listener = newListener()
	p.engine = sync.OnceValues(func() (*grpc.ClientConn, error) { return connect(p.lifetime, engine) })
	// Limits are for the two ends to set.
	p.server = grpc.NewServer(
		grpc.UnknownServiceHandler(p.serve), grpc.MaxRecvMsgSize(math.MaxInt32), grpc.WaitForHandlers(true))
	go func() { _ = p.server.Serve(p.listener) }() // It returns only when stopped.
	return p
}

func connect(lifetime context.Context, engine Engine) (*grpc.ClientConn, error) {
	dial := func(context.Context, string) (net.Conn, error) {
		return engine.DialHijack(lifetime, "/grpc", "h2c", nil)
	}
	conn, err := grpc.NewClient("passthrough:///engine",
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(lifetime, func() { _ = conn.Close() })
	return conn, nil
}

// Close ends the builds that are under way.
func (p *Proxy) Close() {
	p.end()
	p.server.Stop()
}

// Upgrade answers a POST of /grpc, and takes over its connection.
func (p *Proxy) Upgrade(w http.ResponseWriter) error {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	// If the client has left, the server finds that out.
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
	p.listener.add(conn)
	return nil
}

func (p *Proxy) serve(_ any, client grpc.ServerStream) error {
	engine, err := p.engine()
	if err != nil {
		return err
	}
	header, _ := metadata.FromIncomingContext(client.Context())
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(client.Context(), header))
	defer cancel()
	method, _ := grpc.MethodFromServerStream(client)
	switch method {
	case controlSolve:
		return p.solve(ctx, engine, client)
	case bridgeSolve:
		return p.solveInBridge(ctx, engine, client)
	}
	return forward(ctx, engine, method, client)
}

// forward passes on a call of any kind. An empty message keeps every field as an unknown one.
func forward(ctx context.Context, engine *grpc.ClientConn, method string, client grpc.ServerStream) error {
	server, err := engine.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// Any other end shows in the opposite direction too.
		if errors.Is(copyMessages(server, client), io.EOF) {
			_ = server.CloseSend()
		}
	}()
	if header, _ := server.Header(); header != nil {
		_ = client.SendHeader(header)
	}
	err = copyMessages(client, server)
	client.SetTrailer(server.Trailer())
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type stream interface {
	SendMsg(message any) error
	RecvMsg(message any) error
}

func copyMessages(to, from stream) error {
	for {
		message := &emptypb.Empty{}
		if err := from.RecvMsg(message); err != nil {
			return err
		}
		if err := to.SendMsg(message); err != nil {
			return err
		}
	}
}
