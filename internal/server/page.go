package server

import (
	"context"

	"github.com/kreg-dev/kreg/internal/server/control"
	"github.com/kreg-dev/kreg/internal/server/page"
)

// maxPageProjects keeps the page quick to draw, however many projects have a record.
const maxPageProjects = 20

// pageState is what a browser sees, which names no project.
func (s *Server) pageState(ctx context.Context) (page.State, error) {
	call := &control.Call{Project: s.projects.Last()}
	status, err := s.control.Status(ctx, call)
	if err != nil {
		return page.State{}, err
	}
	images, err := s.control.Images(ctx, call)
	if err != nil {
		return page.State{}, err
	}
	dirs, err := s.recorder.Projects(maxPageProjects)
	if err != nil {
		return page.State{}, err
	}
	state := page.State{Status: status, Images: images}
	for _, dir := range dirs {
		state.Records = append(state.Records, page.Record{Project: dir, Record: s.recorder.Record(dir)})
	}
	return state, nil
}
