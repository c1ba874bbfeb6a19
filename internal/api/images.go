package api

import "time"

// Origin says why a name resolves as it does.
type Origin string

// The origins of a stored image.
const (
	Pushed  Origin = "pushed"
	StandIn Origin = "stand-in"
	Pinned  Origin = "pinned"
	Cached  Origin = "cached"
)

// Image is a name in the store. One that is known only by digest has no tag.
type Image struct {
	Name     string    `json:"name"`
	Digest   string    `json:"digest"`
	Size     int64     `json:"size"`
	Origin   Origin    `json:"origin"`
	LastUsed time.Time `json:"lastUsed"`
	// Mirror names the servers that a cached tag came from, if a project chose them.
	Mirror string `json:"mirror,omitempty"`
	// OtherProject says that the tag does not answer the project that asks, which has other servers.
	OtherProject bool `json:"otherProject,omitempty"`
}

// Name points a name at a manifest that is already stored.
type Name struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Origin Origin `json:"origin"`
}
