package api

import "time"

// Source says where the answer to a pull came from.
type Source string

// The sources of a pull.
const (
	FromPush    Source = "push"
	FromStandIn Source = "stand-in"
	FromPin     Source = "pin"
	FromCache   Source = "cache"
	FromNetwork Source = "network"
	// Refused is a miss while offline.
	Refused Source = "refused"
	// Failed is a miss that the upstream could not fill.
	Failed Source = "failed"
	// Expected is a 404 of a name that expectMissing matches. It is not locked, and fails no check.
	Expected Source = "expected"
)

// Pull is what one cluster, or the host, asked for under one name. A name
// has a row for each digest that it gave, and one if it was refused or failed.
// Digest is empty when no manifest was served.
type Pull struct {
	// Kind is empty for an image. The rows of all other kinds have an Item.
	Kind Kind `json:"kind,omitempty"`
	// Name has no tag when the image was asked for by digest.
	Name    string `json:"name"`
	Digest  string `json:"digest,omitempty"`
	Source  Source `json:"source"`
	Cluster string `json:"cluster,omitempty"`
	Bytes   int64  `json:"bytes"`
	// HiddenPin is the pinned digest that a stand-in was served in place of.
	HiddenPin string `json:"hiddenPin,omitempty"`
	// Reason says why a pull was refused or failed.
	Reason string    `json:"reason,omitempty"`
	Last   time.Time `json:"last"`
	// Item has the same Kind, Name and Digest as the row.
	Item *Item `json:"item,omitempty"`
}

// ProbeRepository holds the image by which kreg doctor tries a pull. It is left
// out of the record.
const ProbeRepository = "kreg-doctor"

// LoadRepository is where an engine pushes an image for kreg load, which then
// gives it its real names. It is left out of the record too.
const LoadRepository = "kreg-load"
