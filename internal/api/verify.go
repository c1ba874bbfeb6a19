package api

// Verified says what hashing the whole store has found. All is well if Damaged and Broken are empty.
type Verified struct {
	// Files and Bytes count the blobs and manifests that were hashed.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Damaged are the digests whose files did not match them. These have been removed.
	Damaged []string `json:"damaged"`
	// Broken are the images that needed one of them, and those that lost a manifest
	// or, if pushed, a layer before. `kreg pull` or `kreg import` repairs a pinned
	// or a cached one. The others must be loaded or pushed again.
	Broken []Name `json:"broken"`
}
