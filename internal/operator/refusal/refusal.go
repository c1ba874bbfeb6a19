// Package refusal finds, in kreg's record, why a pod could not pull its image.
package refusal

import (
	"cmp"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// Reason says why kreg refused an image that is named as in a pod. It is "" if
// pulls hold no refusal of that image.
func Reason(pulls []api.Pull, home imageref.Home, image string) string {
	want, err := home.Parse(image)
	if err != nil {
		return ""
	}
	for _, pull := range pulls {
		if pull.Source == api.Refused && isOf(pull, home, want) {
			return cmp.Or(pull.Reason, "it is offline and does not hold the image; run `kreg pull "+image+"` while online")
		}
	}
	return ""
}

func isOf(pull api.Pull, home imageref.Home, want imageref.Ref) bool {
	got, err := home.ParseUntagged(pull.Name)
	if err != nil || got.Repository != want.Repository {
		return false
	}
	if want.Digest == "" {
		return got.Tag == want.Tag
	}
	return want.Digest == cmp.Or(pull.Digest, got.Digest)
}
