package control

import (
	"context"
	"net/http"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/record"
	"github.com/kreg-dev/kreg/internal/server/store"
)

func (c *Control) record(_ context.Context, call *Call) (record.View, error) {
	return c.recorder.View(call.Project.Dir), nil
}

func (c *Control) pulls(_ context.Context, call *Call) ([]api.Pull, error) {
	return api.ImagePulls(c.recorder.Record(call.Project.Dir).Pulls), nil
}

func (c *Control) addPulls(_ context.Context, call *Call, pulls []api.Pull) error {
	if err := checkPulls(pulls); err != nil {
		return err
	}
	return c.recorder.Add(call.Project.Dir, call.Project.Tallies, pulls)
}

func (c *Control) reset(_ context.Context, call *Call, reset api.Reset) error {
	if err := checkPulls(reset.NodeImages); err != nil {
		return err
	}
	return c.recorder.Reset(call.Project.Dir, reset)
}

func (c *Control) deletePulls(r *http.Request, call *Call) (any, error) {
	return nil, c.reset(r.Context(), call, api.Reset{})
}

func checkPulls(pulls []api.Pull) error {
	for _, pull := range pulls {
		if err := checkName(pull); err != nil {
			return invalidf("%w", err)
		}
		switch pull.Source {
		case api.FromPush, api.FromStandIn, api.FromPin, api.FromCache, api.FromNetwork:
		case api.Refused, api.Failed, api.Expected:
		default:
			return invalidf("the pull of %s cannot have the source %q", pull.Name, pull.Source)
		}
	}
	return nil
}

func checkName(pull api.Pull) error {
	if pull.Item != nil {
		return pull.Item.Check()
	}
	_, err := store.ParseNameAndDigest(pull.Name, pull.Digest)
	return err
}
