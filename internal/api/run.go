package api

// The routes of runs and of what they fetch.
const (
	// RunsPath takes a POST of NewRun, gives a Run, and holds the answer open until the run ends.
	// A GET of RunsPath/ID gives the run's Record. A POST of Claim to RunsPath/ID/claims gives Claimed.
	RunsPath = "/kreg/v1/runs"
	// FilesPath takes a PUT of a StoredFile, followed at once by its body, and gives the Item.
	FilesPath = "/kreg/v1/files"
	// CAPath gives, for a GET, the gateway's CA certificate in PEM.
	CAPath = "/kreg/v1/ca"
)

// RunHeader gives the ID of the run that a request on any route belongs to. The request
// counts for that run, and is offline if the run is. An ID that has ended is ignored.
const RunHeader = "Kreg-Run"

// NewRun starts a run for the request's project.
type NewRun struct {
	Offline bool `json:"offline,omitempty"`
	// Parent is the ID of the run that this one is nested in. An ID that has ended is ignored.
	Parent string `json:"parent,omitempty"`
	// AllowPrivate lets files come from private addresses that the project has not named.
	// It is for a run in which kreg fetches only what the user has given it.
	AllowPrivate bool `json:"allowPrivate,omitempty"`
}

// Run is a command whose requests go through the gateway.
type Run struct {
	// ID and Secret are the user name and the password for the proxy.
	ID     string `json:"id"`
	Secret string `json:"secret"`
	// Offline is also set if the parent run or the daemon is offline.
	Offline bool `json:"offline"`
	// CA is the gateway's certificate, in PEM.
	CA string `json:"ca"`
}

// Claim makes a cluster of the request's project part of a run, and of those around it,
// until they end. What the cluster asks for then counts for them, and is offline if one is.
type Claim struct {
	Cluster string `json:"cluster"`
	// IfFree leaves the cluster alone if a run beside this one has claimed it without IfFree.
	IfFree bool `json:"ifFree,omitempty"`
}

// Claimed is the answer to a Claim.
type Claimed struct {
	Claimed bool `json:"claimed"`
}

// StoredFile describes a body that a client has fetched itself.
type StoredFile struct {
	// Key, if set, is what the body can be found by besides its digest.
	Key string `json:"key,omitempty"`
	// Item has the Digest that the body must have, or none.
	Item Item `json:"item"`
}
