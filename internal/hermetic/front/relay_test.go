package front_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"

	"github.com/kreg-dev/kreg/internal/host/engine"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// answerAfterInput takes over a connection, and answers only when its input has ended.
func answerAfterInput(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
	input, _ := io.ReadAll(buffered)
	fmt.Fprintf(conn, "got %s", input)
}

func TestOutputArrivesAfterInputIsClosed(t *testing.T) {
	t.Run("unix", func(t *testing.T) { checkHalfClose(t, newDockerRig(t)) })
	t.Run("tcp with TLS", func(t *testing.T) {
		r := newDockerRig(t)
		server := httptest.NewTLSServer(r.routes)
		t.Cleanup(server.Close)
		t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
		t.Setenv("DOCKER_TLS", "1")
		t.Setenv("DOCKER_CERT_PATH", "")
		r.engine = expect.Must(engine.Connect(t.Context()))
		checkHalfClose(t, r)
	})
}

func checkHalfClose(t *testing.T, r *rig) {
	r.routes.HandleFunc("POST /v1.41/exec/e/start", answerAfterInput)
	r.routes.HandleFunc("POST /v1.41/containers/c/attach", answerAfterInput)
	s := r.start(false)

	exec := expect.Must(s.ContainerExecAttach(t.Context(), "e", container.ExecAttachOptions{}))
	defer exec.Close()
	attach := expect.Must(s.ContainerAttach(t.Context(), "c", container.AttachOptions{Stream: true, Stdin: true}))
	defer attach.Close()
	for name, stream := range map[string]*types.HijackedResponse{"exec": &exec, "attach": &attach} {
		expect.Must(io.WriteString(stream.Conn, "input"))
		expect.OK(t, stream.CloseWrite())
		expect.Equal(t, name, string(expect.Must(io.ReadAll(stream.Reader))), "got input")
	}
}

func TestStreamsFlowAndEndWithTheirClient(t *testing.T) {
	// One is proxied and the other spliced.
	for _, path := range []string{"/v1.41/containers/c/logs", "/v1.41/containers/c/export"} {
		t.Run(path, func(t *testing.T) {
			r := newDockerRig(t)
			ended := make(chan struct{})
			r.routes.HandleFunc(path, func(w http.ResponseWriter, request *http.Request) {
				fmt.Fprintln(w, request.URL.RawQuery, request.Header.Get("X-Own"))
				_ = http.NewResponseController(w).Flush()
				<-request.Context().Done()
				close(ended)
			})
			conn := r.start(false).dial("GET " + path + "?follow=1&a=b;c HTTP/1.1\r\nHost: docker\r\nX-Own: kept\r\n\r\n")
			answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
			expect.OK(t, err)
			defer answer.Body.Close()
			expect.Equal(t, "the first line", expect.Must(bufio.NewReader(answer.Body).ReadString('\n')), "follow=1&a=b;c kept\n")
			conn.Close()
			<-ended
		})
	}
}

func TestLargeBodiesPassUnchanged(t *testing.T) {
	r := newDockerRig(t)
	content := make([]byte, 24<<20)
	expect.Must(rand.Read(content))
	received := make(chan [32]byte, 1)
	r.routes.HandleFunc("PUT /v1.41/containers/c/archive", func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		received <- sha256.Sum256(body)
	})
	r.routes.HandleFunc("GET /v1.41/images/get", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
	s := r.start(false)

	for _, body := range []io.Reader{bytes.NewReader(content), io.MultiReader(bytes.NewReader(content))} { // sized, and chunked
		expect.OK(t, s.CopyToContainer(t.Context(), "c", "/", body, container.CopyToContainerOptions{}))
		expect.Equal(t, "the upload", <-received, sha256.Sum256(content))
	}
	saved := expect.Must(s.ImageSave(t.Context(), []string{"localhost/own"}))
	defer saved.Close()
	expect.Equal(t, "the download", sha256.Sum256(expect.Must(io.ReadAll(saved))), sha256.Sum256(content))

	// The client must not keep a spliced connection for a request that the front has to see.
	image := r.upstream.Image("org/app:1")
	s.mustPull("quay.test/org/app:1")
	s.recorded("quay.test/org/app:1 " + digestOf(image))
}

func TestCloseCutsStreamsAndRemovesTheSocket(t *testing.T) {
	r := newDockerRig(t)
	r.routes.HandleFunc("POST /v1.41/exec/e/start", answerAfterInput)
	s := r.start(false)
	exec := expect.Must(s.ContainerExecAttach(t.Context(), "e", container.ExecAttachOptions{}))
	defer exec.Close()
	socket := strings.TrimPrefix(s.DaemonHost(), "unix://")

	s.front.Close()
	_, _ = io.ReadAll(exec.Reader) // It returns, one way or the other.
	if _, err := os.Stat(socket); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left in %s: %v", filepath.Base(socket), filepath.Dir(socket), err)
	}
}
