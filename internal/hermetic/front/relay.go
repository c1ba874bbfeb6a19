package front

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

// rawPaths are the routes whose bodies are large, or that take over their connection.
var rawPaths = regexp.MustCompile(
	`^(/libpod)?/(images/(export|(.+/)?get)|containers/[^/]+/(archive|export|attach)|exec/[^/]+/start)$`)

// relay passes requests to the engine. Short ones share its connections. A large
// or two-way one gets a connection of its own, whose bytes are copied unparsed.
type relay struct {
	// lifetime ends the connections that the server no longer knows of.
	lifetime  context.Context
	host      string
	dial      func(context.Context) (net.Conn, error)
	transport *http.Transport
	proxy     *httputil.ReverseProxy
}

func newRelay(lifetime context.Context, e *engine.Engine) *relay {
	rl := &relay{lifetime: lifetime, host: e.Location.Host, dial: e.Dialer()}
	rl.transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return rl.dial(ctx) },
		DisableCompression:  true,
		MaxIdleConnsPerHost: 8,
	}
	rl.proxy = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "engine"
			r.Out.URL.RawQuery = r.In.URL.RawQuery // The proxy drops what it cannot parse.
		},
		Transport: rl.transport,
		ModifyResponse: func(response *http.Response) error {
			if hook := answerHookOf(response.Request); hook != nil {
				return hook(response)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { rl.fail(w, err) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	return rl
}

func (rl *relay) close() { rl.transport.CloseIdleConnections() }

func (rl *relay) fail(w http.ResponseWriter, err error) {
	Fail(w, http.StatusBadGateway, fmt.Errorf("the engine at %s does not answer: %w", rl.host, err))
}

type originalBodyKey struct{}

// withOriginalBody lets the relay tell whether a handler has replaced the body.
func withOriginalBody(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), originalBodyKey{}, r.Body))
}

// answerHook sees the engine's answer before the client does.
type answerHook func(*http.Response) error

type answerHookKey struct{}

func withAnswerHook(r *http.Request, hook answerHook) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), answerHookKey{}, hook))
}

func answerHookOf(r *http.Request) answerHook {
	hook, _ := r.Context().Value(answerHookKey{}).(answerHook)
	return hook
}

func (rl *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hijacker, canHijack := w.(http.Hijacker)
	untouched := canHijack && r.Context().Value(originalBodyKey{}) == r.Body && answerHookOf(r) == nil
	if untouched && (isUpgrade(r) || rawPaths.MatchString(Path(r))) {
		rl.serveRaw(w, hijacker, r)
		return
	}
	// The engine may answer while it still reads.
	_ = http.NewResponseController(w).EnableFullDuplex()
	rl.proxy.ServeHTTP(w, r)
}

func isUpgrade(r *http.Request) bool { return r.Header.Get("Upgrade") != "" }

func (rl *relay) serveRaw(w http.ResponseWriter, hijacker http.Hijacker, r *http.Request) {
	// A connection over ssh would end with its context, and a request's ends at a half-close.
	engineConn, err := rl.dial(rl.lifetime)
	if err != nil {
		rl.fail(w, err)
		return
	}
	defer engineConn.Close()
	clientConn, buffered, err := hijacker.Hijack()
	if err != nil {
		Fail(w, http.StatusInternalServerError, err)
		return
	}
	defer clientConn.Close()
	cut := func() {
		_ = clientConn.Close()
		_ = engineConn.Close()
	}
	defer context.AfterFunc(rl.lifetime, cut)()

	if _, err := engineConn.Write(requestStart(r, buffered.Reader)); err != nil {
		return
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		// After a failure, the engine may still have an answer that says why.
		_ = copyConn(engineConn, clientConn)
		closeWrite(engineConn)
	}()
	if err := copyConn(clientConn, engineConn); err != nil {
		cut()
	}
	closeWrite(clientConn)
	<-sent
}

// requestStart returns what the server has read of a request. It has the engine close
// the connection afterwards, since the front would not see a second request on it.
func requestStart(r *http.Request, buffered *bufio.Reader) []byte {
	header := r.Header.Clone()
	if !isUpgrade(r) {
		header.Set("Connection", "close")
	}
	if len(r.TransferEncoding) > 0 {
		header["Transfer-Encoding"] = r.TransferEncoding
	}
	var start bytes.Buffer
	fmt.Fprintf(&start, "%s %s %s\r\nHost: %s\r\n", r.Method, r.URL.RequestURI(), r.Proto, r.Host)
	_ = header.Write(&start)
	start.WriteString("\r\n")
	body, _ := buffered.Peek(buffered.Buffered())
	start.Write(body)
	return start.Bytes()
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}
