package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/kube"
)

// kubeFlags choose the cluster that [invocation.kube] connects to.
func kubeFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "kubeconfig", TakesFile: true, Usage: "read `FILE` in place of $KUBECONFIG or ~/.kube/config"},
		&cli.StringFlag{Name: "context", Usage: "use the context `NAME`", DefaultText: "the current one, if it is a kind cluster"},
	}
}

// kube connects to the cluster that kubeFlags choose.
func (inv *invocation) kube() (*kube.Client, error) {
	return kube.Connect(inv.kubeOptions())
}

func (inv *invocation) kubeOptions() kube.Options {
	return kube.Options{
		Kubeconfig: inv.flags.String("kubeconfig"),
		Context:    inv.flags.String("context"),
		Refused:    inv.refusal,
		Waiting:    func(what, reason string) { inv.log.Debugf("waiting for %s: %s", what, reason) },
	}
}

// refusal says why the registry refused a pull of image. It only adds to a
// diagnosis, so a registry that is down counts as having refused nothing.
func (inv *invocation) refusal(ctx context.Context, image string) string {
	c, err := inv.client()
	if err != nil {
		return ""
	}
	want, err := c.Home().Parse(image)
	if err != nil {
		return ""
	}
	pulls, _ := c.Pulls(ctx)
	i := slices.IndexFunc(pulls, func(pull api.Pull) bool {
		got, err := c.Home().ParseUntagged(pull.Name)
		same := want.Digest == "" && got.Tag == want.Tag || want.Digest != "" && want.Digest == cmp.Or(pull.Digest, got.Digest)
		return err == nil && pull.Source == api.Refused && got.Repository == want.Repository && same
	})
	if i < 0 {
		return ""
	}
	return cmp.Or(pulls[i].Reason, "it is offline and does not hold the image; run `kreg pull "+image+"` while online")
}

// targetNamespaces returns those of --target-namespace, where "" stands for all.
func (inv *invocation) targetNamespaces() (names []string) {
	for _, list := range inv.flags.StringSlice("target-namespace") {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}
