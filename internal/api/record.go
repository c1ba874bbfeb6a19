package api

// Record is what one project has fetched.
type Record struct {
	// Pulls are the rows since the last reset.
	Pulls []Pull `json:"pulls"`
	// Earlier are the rows that a reset kept for the clusters in [Reset.Shared].
	// They count only where one cluster is asked about.
	Earlier []Pull `json:"earlier,omitempty"`
	// NodeImages are those of [Reset.NodeImages]: still in use, though not pulled again.
	NodeImages []Pull `json:"nodeImages,omitempty"`
	// Dropped counts the rows that were lost because the record was full, by
	// cluster. The host's are under "", as is the loss of a whole record.
	Dropped map[string]int `json:"dropped,omitempty"`
}

// Reset starts a project's record again.
type Reset struct {
	// Cluster, if set, limits the reset to all that the record has of that cluster.
	Cluster string `json:"cluster,omitempty"`
	// Shared are clusters that may belong to other jobs of the project. Their rows
	// move to [Record.Earlier], and their count of dropped rows stays.
	Shared []string `json:"shared,omitempty"`
	// NodeImages are what the clusters that outlive the reset run on.
	NodeImages []Pull `json:"nodeImages,omitempty"`
}
