// Package api owns the wire format of /kreg/v1, the routes that give what the
// OCI distribution API lacks, and the headers that kreg adds to that API.
//
// Names are written as [imageref.Ref.String] writes them: "quay.io/org/app:1"
// for an upstream's image and "app:1" for one of kreg's own.
package api

import (
	"net/http"
	"strconv"
	"strings"
)

// Routes.
const (
	StatusPath   = "/kreg/v1/status"   // GET Status
	SettingsPath = "/kreg/v1/settings" // GET, PUT Settings
	PinsPath     = "/kreg/v1/pins"     // GET, PUT Pins
	ImagesPath   = "/kreg/v1/images"   // GET []Image
	NamesPath    = "/kreg/v1/names"    // POST []Name, all or nothing
	PullsPath    = "/kreg/v1/pulls"    // GET []Pull, POST []Pull, DELETE
	RemovalsPath = "/kreg/v1/removals" // POST Removal, giving []Removed
	PrunePath    = "/kreg/v1/prune"    // POST Prune, giving Pruned
	ProjectPath  = "/kreg/v1/project"  // PUT Handover
	RecordPath   = "/kreg/v1/record"   // GET Record
	ResetsPath   = "/kreg/v1/resets"   // POST Reset
	VerifyPath   = "/kreg/v1/verify"   // POST, giving Verified
)

// ProjectHeader says whose pins, settings and record a request on any route
// means; see [EncodeProject]. Without it, that is the project that was handed
// over last.
const ProjectHeader = "Kreg-Project"

// Request headers on the OCI API.
const (
	// ClusterHeader names the kind cluster that a node belongs to.
	ClusterHeader = "Kreg-Cluster"
	// HomeHeader gives the host by which the sender's image names mean kreg,
	// which kreg cannot know when its port is published under another number.
	HomeHeader = "Kreg-Home"
	// RecordHeader, set to "false", keeps a request out of the record of pulls.
	RecordHeader = "Kreg-Record"
	// OriginHeader, set to "cached" on a push, stores an upstream's content
	// without making it a stand-in. With that value or "pushed", HEAD finds no
	// manifest, so that a client does not skip a push that would change an origin.
	OriginHeader = "Kreg-Origin"
)

// ReasonHeader has, as a quoted string, the message of a failure of the gateway,
// or of a HEAD on the OCI API, which has no body.
const ReasonHeader = "Kreg-Reason"

// Reason returns why kreg gave an answer that is a failure, or "" if the answer is a host's own.
func Reason(header http.Header) string {
	reason, _ := strconv.Unquote(header.Get(ReasonHeader))
	return strings.TrimPrefix(reason, "kreg: ")
}

// AddWarning adds to an answer a warning for the user, in the form of the OCI distribution specification.
func AddWarning(header http.Header, message string) {
	header.Add("Warning", "299 - "+strconv.QuoteToASCII(message))
}

// Error is the body of a failed /kreg/v1 request.
type Error struct {
	Message string `json:"message"`
}
