package control

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/artifact"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// startRun holds its answer open, so that a run ends when its client dies.
func (c *Control) startRun(w http.ResponseWriter, r *http.Request) error {
	project, err := c.projects.Of(r)
	if err != nil {
		return invalidf("%w", err)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	newRun, err := decodeBody[api.NewRun](r)
	if err != nil {
		return err
	}
	// The server watches for a closed connection only once the body has been read.
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return invalidf("%w", err)
	}
	run, done, err := c.gateway.StartRun(r.Context(), project.Dir, newRun)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, run)
	if http.NewResponseController(w).Flush() == nil {
		<-done
	}
	return nil
}

func (c *Control) runRecord(r *http.Request, _ *Call) (any, error) {
	record, ok := c.gateway.RunRecord(r.Context(), r.PathValue("id"))
	if !ok {
		return nil, errRunEnded()
	}
	return record, nil
}

func (c *Control) claimCluster(r *http.Request, call *Call) (any, error) {
	claim, err := decodeBody[api.Claim](r)
	if err != nil {
		return nil, err
	}
	dir := ""
	if call.Project.Named {
		dir = call.Project.Dir
	}
	claimed, live := c.gateway.ClaimCluster(r.PathValue("id"), dir, claim)
	if !live {
		return nil, errRunEnded()
	}
	return api.Claimed{Claimed: claimed}, nil
}

func errRunEnded() error {
	return requestError{http.StatusNotFound, errors.New("the run has ended, or kreg was restarted during it")}
}

func (c *Control) certificate(w http.ResponseWriter, _ *http.Request) error {
	ca, err := c.gateway.CA()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-pem-file")
	_, _ = io.WriteString(w, ca) // the client has left
	return nil
}

// putFile reads a description and, right after it, a body of any size.
func (c *Control) putFile(w http.ResponseWriter, r *http.Request) error {
	project, err := c.projects.Of(r)
	if err != nil {
		return invalidf("%w", err)
	}
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxBody))
	var file api.StoredFile
	if err := decoder.Decode(&file); err != nil {
		return invalidf("the body does not begin with the description of a file: %w", err)
	}
	body := io.MultiReader(decoder.Buffered(), r.Body)
	item, err := c.files.Put(r.Context(), project, file.Key, artifact.Entry{Item: file.Item}, body)
	if errors.Is(err, upstream.ErrDigest) {
		return invalidf("%w", err)
	}
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, item)
	return nil
}
