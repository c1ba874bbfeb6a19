package upgrade

import (
	"context"
	"strings"
)

// warnOfImages names the images that a release's pods will not get. It only
// warns, since one of the plan's commands may yet load them.
func (s *suite) warnOfImages(ctx context.Context, r *release) {
	if r.Doubt != "" && s.DryRun {
		s.Log.Warnf("release %s: %s", r.spec.Name, r.Doubt)
	}
	for _, image := range r.Images {
		if advice := s.adviceFor(ctx, r, image); advice != "" {
			s.Log.Warnf("release %s runs %s; %s", r.spec.Name, image, advice)
		}
	}
}

func (s *suite) adviceFor(ctx context.Context, r *release, image string) string {
	// The scaffold's name stays in git, since the Makefile sets the real one as it deploys.
	_, _, atRevision := s.Plan.AtRevision(r.Location)
	if atRevision && r.spec.Image == nil && strings.HasPrefix(image, "controller:") {
		return "that is kubebuilder's placeholder: name the released image with --from-image, or with image in the plan"
	}
	if s.LoadHint == nil {
		return ""
	}
	return s.LoadHint(ctx, image)
}
