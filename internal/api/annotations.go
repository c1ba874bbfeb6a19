package api

// ReferencesAnnotation, on a manifest, lists the images that it is useless
// without, as comma-separated NAME@DIGEST. Prune keeps them, and export takes
// them along.
const ReferencesAnnotation = "dev.kreg.references"
