package podimages

import (
	"regexp"
	"strings"

	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// The reasons not to fetch what looks like an image.
const (
	doubtTemplate   = "it has a part that is filled in later"
	doubtNoTag      = "it has no tag"
	doubtNoRegistry = "it has no registry"
)

// scaffoldImage is what kubebuilder writes for kustomize to replace, and what some projects then really use.
const scaffoldImage = "controller:latest"

var (
	// placeholder matches Istio's "auto", ko's import paths, and the words that people write for a script to replace.
	placeholder = regexp.MustCompile(`^(auto|_|ko://.*|<.*>|[A-Z_][A-Z0-9_-]*|` +
		`(image-)?(placeholder|override|(to-be-|will-be-)?replaced?(-?me)?|change-?me)(:latest)?)$`)
	// taggedName matches a name that has a tag or a digest.
	taggedName = regexp.MustCompile(`^[\w.-]+((:\d+)?(/[a-z0-9._-]+)+)?(:\w[\w.-]*|(:\w[\w.-]*)?@sha\d+:[0-9a-f]+)$`)
	// versioned matches the end of a name whose tag no file, label or rule would have.
	versioned = regexp.MustCompile(`^[a-z].*/.*(:v?\d+\.\d.*|:v\d+|:latest|@sha\d+:.*)$`)
	// openEnded matches a host and a path whose tag is a variable.
	openEnded = regexp.MustCompile(`^([\w-]+(\.[\w-]+)+(:\d+)?(/[a-z0-9._-]+)+):(\$|%|<)`)
	// labelLike matches the taints and labels that have the shape of a full name.
	labelLike = regexp.MustCompile(`^[^/]*\bkubernetes\.io/|:(NoSchedule|PreferNoSchedule|NoExecute)$`)
	// imageSetting matches the keys that say something about an image other than its name.
	imageSetting = regexp.MustCompile(`(policy|secrets?|tag|version|digest|sha|format|features|registry|repo|repository|` +
		`prefix|suffix|size|dir|server|host|endpoint|addr|address|port|id|type|` +
		`password|token|auth|login|creds|credentials?)$`)
)

// text searches a command, a template or a file of settings, word by word. A word
// is labelled by the one before it, as in --opmImage=NAME, or else by key.
func (f finder) text(key, text string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n=,;\"'`[](){}", r) }
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		previous := ""
		for word := range strings.FieldsFuncSeq(strings.ReplaceAll(line, ":{{", ":$"), isSeparator) {
			if strings.Contains(word, ":") {
				f.word(word, mentionsImage(key) || mentionsImage(previous))
			}
			previous = word
		}
	}
}

// word takes a short name only if it is labelled: redis:7 may as well be an address.
func (f finder) word(word string, labelled bool) {
	if f.secret && !labelled {
		return
	}
	if rest, ok := strings.CutPrefix(word, "docker://"); ok {
		word = rest
		labelled = true
	}
	if open := openEnded.FindStringSubmatch(word); open != nil {
		f.mention(open[1], doubtTemplate)
		return
	}
	switch {
	case !isTagged(word) || labelLike.MatchString(word):
	case labelled || imageref.HasHost(word):
		f.add(word, Guessed)
	case versioned.MatchString(word):
		f.mention(word, doubtNoRegistry)
	}
}

func isPlaceholder(name string) bool { return placeholder.MatchString(name) }

func isName(text string) bool {
	_, err := imageref.Home{}.Parse(text)
	return err == nil && !strings.HasPrefix(text, ".")
}

func isTagged(text string) bool { return taggedName.MatchString(text) && isName(text) }

// isUntagged reports whether text is a name that stops before its tag.
func isUntagged(text string) bool {
	return isName(text) && !isTagged(text) && !isPlaceholder(text) && text != "true" && text != "false"
}

func hasVariable(text string) bool {
	return strings.Contains(text, "$") || strings.Contains(text, "{{")
}

// normalize makes one word of imageTag, IMAGE_TAG and --image-tag.
func normalize(key string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_.:", r) {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// mentionsImage reports whether a tagged name under key is an image's.
func mentionsImage(key string) bool {
	key = normalize(key)
	return isImageKey(key) || (strings.Contains(key, "image") && !imageSetting.MatchString(key))
}

// isImageKey reports whether whatever is under key is meant as an image.
func isImageKey(key string) bool {
	key = normalize(key)
	return strings.HasSuffix(key, "image") || strings.HasSuffix(key, "imagename") || strings.HasPrefix(key, "relatedimage")
}
