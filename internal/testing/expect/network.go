package expect

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
)

// NoInternet runs a package's tests behind a proxy that forwards nothing, and
// fails them if it is asked for anything. Requests to loopback use no proxy.
func NoInternet(run func() int) int {
	var asked atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		fmt.Fprintf(os.Stderr, "FAIL: a test asked for %s; map that name to a mock\n", r.Host)
		http.Error(w, "tests have no internet", http.StatusForbidden)
	}))
	defer proxy.Close()
	env := map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "none.invalid"}
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	code := run()
	if asked.Load() {
		return 1
	}
	return code
}
