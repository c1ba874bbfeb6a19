package front

import (
	"net/http"

	"github.com/kreg-dev/kreg/internal/host/engine"
)

const ownBuilderAdvice = "choose the engine's own with BUILDX_BUILDER=default"

// warnOfBuilder tells of a builder that buildx reaches without the front.
func (h *imageHandler) warnOfBuilder() {
	if name := engine.FixedBuilder(); name != "" {
		h.images.Log.Warnf("what the buildx builder %s pulls is not recorded, pinned or kept offline; %s",
			name, ownBuilderAdvice)
	}
}

// useContainerBuilder serves buildx's call of a builder that was made inside the run.
func (h *imageHandler) useContainerBuilder(w http.ResponseWriter, r *http.Request, node string) error {
	const reason = "it runs in a container and pulls by itself; " + ownBuilderAdvice
	if err := h.images.Uncovered(r.Context(), "the buildx builder "+node, reason); err != nil {
		return err
	}
	return h.pass(w, r)
}
