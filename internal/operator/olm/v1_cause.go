package olm

import (
	"context"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kreg-dev/kreg/internal/base/brief"
	"github.com/kreg-dev/kreg/internal/kube"
)

// shownMessageSize bounds OLM's own words, which for a CRD or a selector can be pages of Go structs.
const shownMessageSize = 1500

// cause is a kind of failure, known by OLM's message: nearly all have the one reason Retrying.
type cause struct {
	pattern string
	summary string
	advice  string
	// transient is set if OLM also says so for a moment on the way to a success.
	transient bool
}

func knownCauses() []cause {
	const validate = "`kreg bundle validate --olm v1` lists what it refuses"
	return []cause{{
		pattern: `has a dependency declared`,
		summary: "OLM v1 installs no bundle that has dependencies",
		advice:  validate,
	}, {
		pattern: `unsupported bundle|are not supported|unsupported resource|do not support target`,
		summary: "this OLM v1 does not support the bundle",
		advice:  validate,
	}, {
		pattern: `validating upgrade for CRD`,
		summary: "a CRD fails OLM's upgrade safety check",
		advice:  "keep the CRD compatible; `kreg crd check` compares two releases",
	}, {
		pattern: `field is immutable`,
		summary: "the bundle changes a field that is immutable",
		advice:  "keep the old value, or rename the object",
	}, {
		pattern: `already exists in namespace|exists and cannot be imported`,
		summary: "the bundle has an object that something else installed",
		advice:  "remove that installation first",
	}, {
		pattern: `no matches for kind`,
		summary: "the bundle needs an API that the cluster lacks",
		advice:  "install what serves it first",
	}, {
		pattern:   `is forbidden|pre-authorization failed|missing ServiceAccount`,
		summary:   "the extension's service account is missing or lacks a right",
		advice:    "grant it all that the bundle holds and grants",
		transient: true,
	}, {
		pattern:   `no bundles found`,
		summary:   "OLM finds no such version, or no upgrade edge to it",
		advice:    "see `kreg catalog graph`",
		transient: true,
	}}
}

// explain turns a failed Progressing condition into its cause. image is the one that OLM has to pull.
func (v *installerV1) explain(ctx context.Context, progress *metav1.Condition, image string) kube.State {
	message := shorten(brief.Line(progress.Message))
	if matches(`error (creating image source|copying image|getting manifest)|pinging container registry`, message) {
		return v.explainPull(ctx, image, message)
	}
	// OLM reports this as a failure for as long as it downloads a catalog's new content.
	if matches(`cache for catalog ".*" not found`, message) {
		return kube.State{Reason: "operator-controller has not yet loaded the catalog"}
	}
	state := kube.State{Reason: message, Permanent: progress.Status == metav1.ConditionFalse}
	for _, known := range knownCauses() {
		if matches(known.pattern, progress.Message) {
			state.Reason = known.summary + ": " + known.advice + ". OLM says: " + message
			state.Permanent = state.Permanent || !known.transient
			break
		}
	}
	if state.Permanent {
		return state
	}
	return v.grace.observe(state)
}

func (v *installerV1) explainPull(ctx context.Context, image, message string) kube.State {
	failure := "OLM cannot pull " + image + ": "
	if v.unwired != "" {
		return kube.State{Reason: failure + v.unwired + ". OLM says: " + message, Permanent: true}
	}
	if why := v.Kube.Refused(ctx, image); why != "" {
		return kube.State{Reason: failure + "kreg refused it: " + why, Permanent: true}
	}
	if matches(`manifest unknown|name unknown`, message) {
		return kube.State{Reason: failure + message, Permanent: true}
	}
	// A network error has a new port at each try, so the message cannot be what is timed.
	state := v.grace.observe(kube.State{Reason: failure})
	state.Reason += message
	return state
}

// shorten keeps both ends, since the innermost error comes last.
func shorten(message string) string {
	if len(message) <= shownMessageSize {
		return message
	}
	const half = shownMessageSize / 2
	return strings.ToValidUTF8(message[:half]+" … "+message[len(message)-half:], "")
}

func matches(pattern, message string) bool {
	return regexp.MustCompile(pattern).MatchString(message)
}
