package egress

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRelay(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	open, _ := io.Pipe()
	defer open.Close()
	var out bytes.Buffer
	err := Relay(t.Context(), server.Listener.Addr().String(), io.MultiReader(strings.NewReader("GET / HTTP/1.0\r\n\r\n"), open), &out)
	if err != nil || !strings.HasPrefix(out.String(), "+HTTP/1.0 404") {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
