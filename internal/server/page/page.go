// Package page owns the read-only page at the registry's root: what is stored,
// what each project's last run needed from upstreams, and what was refused.
package page

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/docker/go-units"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/base/brief"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
)

// State is what the page shows.
type State struct {
	Status api.Status
	Images []api.Image
	// Records are those of the projects that have fetched something.
	Records []Record
}

// Record is what one project has fetched.
type Record struct {
	// Project is the folder, or api.NoProject.
	Project string
	api.Record
}

// Handler serves the page, calling load once for each request.
func Handler(load func(context.Context) (State, error)) http.Handler {
	// Parsing waits for the first visit, to keep it out of the daemon's start.
	page := sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(template.FuncMap{
			"style": func() template.CSS { return template.CSS(style) },
			"size":  brief.Size[int64],
			"ago":   ago,
		}).Parse(layout))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this page is read-only", http.StatusMethodNotAllowed)
			return
		}
		var body bytes.Buffer
		state, err := load(r.Context())
		if err == nil {
			err = page().Execute(&body, newView(state, r.Host, r.URL.Query().Get("q")))
		}
		if err != nil {
			http.Error(w, "kreg cannot show its state: "+err.Error()+"; see `kreg logs`", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy())
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = body.WriteTo(w) // The browser may have left.
	})
}

// policy allows the page's own style sheet and nothing else.
func policy() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; " +
		"style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	if since := time.Since(t); since >= time.Minute {
		return units.HumanDuration(since) + " ago"
	}
	return "just now"
}
