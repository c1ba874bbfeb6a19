package buildkit

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	control "github.com/moby/buildkit/api/services/control"
	gateway "github.com/moby/buildkit/frontend/gateway/pb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// buildHeader says which build a call of the bridge belongs to.
const buildHeader = "buildkit-controlapi-buildid"

// ErrRemote means that a Dockerfile is in a context that BuildKit downloads.
var ErrRemote = errors.New("the Dockerfile is not among the client's files")

// source is a Dockerfile in a folder that a client offers through its session.
type source struct {
	folder, file string
	// session is empty for the build's own.
	session string
}

func sourceOf(attrs map[string]string) (source, error) {
	if attrs["context"] != "" && attrs["dockerfilekey"] == "" {
		return source{}, ErrRemote
	}
	folder := cmp.Or(attrs["dockerfilekey"], "dockerfile")
	file := cmp.Or(attrs["filename"], "Dockerfile")
	return source{folder: folder, file: file, session: attrs["local-sessionid:"+folder]}, nil
}

// ReadDockerfile reads a file of the client that has the session, for a build that
// does not go through the proxy. The error matches [fs.ErrNotExist] if there is none.
func (p *Proxy) ReadDockerfile(ctx context.Context, session, file string) ([]byte, error) {
	engine, err := p.engine()
	if err != nil {
		return nil, err
	}
	return source{folder: "dockerfile", file: file}.readInOwnBuild(ctx, engine, session)
}

// readInOwnBuild starts a build with no frontend, which lasts until it is given a result.
func (s source) readInOwnBuild(ctx context.Context, engine *grpc.ClientConn, session string) ([]byte, error) {
	id := rand.Text()
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, metadata.Pairs(buildHeader, id)))
	defer cancel()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// If it fails, so does the read.
		_, _ = control.NewControlClient(engine).Solve(ctx, &control.SolveRequest{Ref: id, Session: session, Internal: true})
	}()
	text, readErr := s.read(ctx, engine)
	_, err := gateway.NewLLBBridgeClient(engine).Return(ctx, &gateway.ReturnRequest{Result: &gateway.Result{}})
	if err == nil {
		<-ended
	}
	return text, readErr
}

// read has BuildKit fetch the file, within the build that ctx names.
func (s source) read(ctx context.Context, engine *grpc.ClientConn) ([]byte, error) {
	// These are the frontend's own paths, so that it finds the transfer in the cache.
	paths := []string{s.file, s.file + ".dockerignore"}
	candidates := []string{s.file}
	if path.Base(s.file) == "Dockerfile" {
		lowerCase := path.Join(path.Dir(s.file), "dockerfile")
		paths = append(paths, lowerCase)
		candidates = append(candidates, lowerCase)
	}
	definition, err := s.definition(paths)
	if err != nil {
		return nil, err
	}
	bridge := gateway.NewLLBBridgeClient(engine)
	request := &gateway.SolveRequest{Definition: definition, AllowResultReturn: true, AllowResultArrayRef: true}
	solved, err := bridge.Solve(ctx, request)
	if err != nil {
		return nil, err
	}
	ref := solved.GetResult().GetRef().GetId()
	for _, file := range candidates {
		content, err := bridge.ReadFile(ctx, &gateway.ReadFileRequest{Ref: ref, FilePath: file})
		// Only its text tells this error from others.
		if err == nil || !strings.Contains(err.Error(), "no such file") {
			return content.GetData(), err
		}
	}
	return nil, fmt.Errorf("%s: %w", s.file, fs.ErrNotExist)
}

// definition returns a graph whose result holds those paths of the folder.
func (s source) definition(paths []string) (*pb.Definition, error) {
	followed, err := json.Marshal(paths)
	if err != nil {
		return nil, err
	}
	attrs := map[string]string{
		pb.AttrFollowPaths:   string(followed),
		pb.AttrSharedKeyHint: s.folder,
		pb.AttrLocalDiffer:   pb.AttrLocalDifferNone,
		// Or BuildKit would take the files of two builds for the same.
		pb.AttrLocalUniqueID: rand.Text(),
	}
	if s.session != "" {
		attrs[pb.AttrLocalSessionID] = s.session
	}
	local := &pb.Op{Op: &pb.Op_Source{Source: &pb.SourceOp{Identifier: "local://" + s.folder, Attrs: attrs}}}
	first, err := local.MarshalVT()
	if err != nil {
		return nil, err
	}
	id := digest.FromBytes(first).String()
	last, err := (&pb.Op{Inputs: []*pb.Input{{Digest: id}}}).MarshalVT()
	if err != nil {
		return nil, err
	}
	description := map[string]string{"llb.customname": "[kreg] find the images in " + s.file}
	described := map[string]*pb.OpMetadata{id: {Description: description}}
	return &pb.Definition{Def: [][]byte{first, last}, Metadata: described}, nil
}
