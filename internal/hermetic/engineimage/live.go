package engineimage

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
)

// Uncovered warns of something that the engine may fetch past kreg, and records it as
// live. reason completes "cannot be replayed, since".
func (s *Supplier) Uncovered(ctx context.Context, name, reason string) error {
	s.warnOnce("%s is not recorded, pinned or kept offline, since %s", name, reason)
	return s.recordLive(ctx, name, api.FromNetwork, reason)
}

// Refuse records what an offline run cannot allow, and returns the error for its client.
func (s *Supplier) Refuse(ctx context.Context, name, reason string) error {
	refusal := fmt.Errorf("%s is refused offline, since %s", name, reason)
	return errors.Join(refusal, s.recordLive(ctx, name, api.Refused, reason))
}

// Push returns an error if an image may not be pushed under that name.
func (s *Supplier) Push(ctx context.Context, name string) error {
	ref, outside := s.parse(name)
	if !outside {
		return nil
	}
	const reason = "it is a push to an outside registry"
	if s.Offline {
		return s.Refuse(ctx, ref.String(), reason)
	}
	s.resolved.set(ref, "")
	return s.recordLive(ctx, ref.String(), api.FromNetwork, reason)
}

func (s *Supplier) recordLive(ctx context.Context, name string, source api.Source, reason string) error {
	row := api.Item{Kind: api.KindLive, Name: name}.Pull(source)
	row.Reason = reason
	return s.Kreg.AddPulls(ctx, []api.Pull{row})
}
