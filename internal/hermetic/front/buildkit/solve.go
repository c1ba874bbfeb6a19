package buildkit

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	control "github.com/moby/buildkit/api/services/control"
	gateway "github.com/moby/buildkit/frontend/gateway/pb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// A client starts a build with controlSolve. It names the frontend there or, as
// buildx does, in a bridgeSolve while that call lasts.
const (
	controlSolve = control.Control_Solve_FullMethodName
	bridgeSolve  = gateway.LLBBridge_Solve_FullMethodName
)

// Build is a frontend that is about to run.
type Build struct {
	// Attrs are its options, such as "target" and "build-arg:NAME".
	Attrs map[string]string
	// Dockerfile reads that from the client. The error matches [ErrRemote] or [fs.ErrNotExist], if it can.
	Dockerfile func() ([]byte, error)
}

func (p *Proxy) solve(ctx context.Context, engine *grpc.ClientConn, client grpc.ServerStream) error {
	request := &control.SolveRequest{}
	if err := client.RecvMsg(request); err != nil {
		return err
	}
	names := exportedNames(request)
	for name, push := range names {
		if err := p.hooks.Exporting(ctx, name, push); err != nil {
			return fmt.Errorf("kreg: %w", err)
		}
	}
	if request.Frontend != "" {
		read := func(s source) ([]byte, error) { return s.readInOwnBuild(ctx, engine, request.Session) }
		if err := p.solving(ctx, &request.FrontendAttrs, read); err != nil {
			return err
		}
	}
	response := &emptypb.Empty{}
	if err := engine.Invoke(ctx, controlSolve, request, response); err != nil {
		return err
	}
	for name := range names {
		p.hooks.Exported(name)
	}
	return client.SendMsg(response)
}

func (p *Proxy) solveInBridge(ctx context.Context, engine *grpc.ClientConn, client grpc.ServerStream) error {
	request := &gateway.SolveRequest{}
	if err := client.RecvMsg(request); err != nil {
		return err
	}
	if request.Frontend != "" {
		read := func(s source) ([]byte, error) { return s.read(ctx, engine) }
		if err := p.solving(ctx, &request.FrontendOpt, read); err != nil {
			return err
		}
	}
	response := &emptypb.Empty{}
	if err := engine.Invoke(ctx, bridgeSolve, request, response); err != nil {
		return err
	}
	return client.SendMsg(response)
}

func (p *Proxy) solving(ctx context.Context, attrs *map[string]string, read func(source) ([]byte, error)) error {
	if *attrs == nil {
		*attrs = map[string]string{}
	}
	build := Build{Attrs: *attrs}
	build.Dockerfile = func() ([]byte, error) {
		s, err := sourceOf(build.Attrs)
		if err != nil {
			return nil, err
		}
		return read(s)
	}
	if err := p.hooks.Solving(ctx, build); err != nil {
		return fmt.Errorf("kreg: %w", err)
	}
	return nil
}

// exportedNames returns the names that a build gives its image, and whether it pushes each.
func exportedNames(request *control.SolveRequest) map[string]bool {
	exporters := []map[string]string{request.ExporterAttrsDeprecated}
	for _, exporter := range request.Exporters {
		exporters = append(exporters, exporter.Attrs)
	}
	names := map[string]bool{}
	for _, attrs := range exporters {
		push, _ := strconv.ParseBool(attrs["push"])
		for name := range strings.FieldsFuncSeq(attrs["name"], func(r rune) bool { return r == ',' }) {
			names[name] = names[name] || push
		}
	}
	return names
}
