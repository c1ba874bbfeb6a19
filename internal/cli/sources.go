package cli

// sourceHelp and catalogSourceHelp explain the SOURCE argument.
const (
	sourceHelp = "SOURCE is a directory, a tar (- for standard input), a saved image, " +
		"or an image in kreg or any other registry."
	catalogSourceHelp = "A SOURCE is a bundle (a directory, a tar or an image), a directory of bundles, " +
		"a file-based catalog (a directory, a file, an image, or - for standard input), " +
		"or the file of one of opm's basic and semver templates."
)
