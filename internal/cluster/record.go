package cluster

import (
	"encoding/json"
	"errors"

	"github.com/kreg-dev/kreg/containerd"
)

const recordVersion = 1

// record is how a node was wired. It keeps what cannot be worked out again: its
// project, the address that the user gave, and the legacy mirrors that were converted.
type record struct {
	Version int               `json:"version"`
	Wiring  containerd.Wiring `json:"wiring"`
}

func encodeRecord(w containerd.Wiring) ([]byte, error) {
	return json.MarshalIndent(record{Version: recordVersion, Wiring: w}, "", "  ")
}

func decodeRecord(text []byte) (containerd.Wiring, error) {
	var r record
	if json.Unmarshal(text, &r) != nil {
		return containerd.Wiring{}, nil // A damaged record is written again.
	}
	if r.Version > recordVersion {
		return containerd.Wiring{}, errors.New("a newer kreg wired it: upgrade this one")
	}
	return r.Wiring, nil
}
