// Package dockerfile finds the images that a Dockerfile uses, and points it at
// others. It leaves judging everything else in the file to the builder.
package dockerfile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// File is a Dockerfile, read for one target and one set of build arguments.
type File struct {
	instructions []instruction
	uses         []use
}

// use is where an instruction names an image.
type use struct {
	instruction int
	start, end  int // in the instruction's text
	image       string
	syntax      bool
}

// Parse reads a Dockerfile. Stages after target, if there is one, are ignored.
// Of args, only those that the file declares count, and the platform arguments.
func Parse(text []byte, target string, args map[string]string) (*File, error) {
	f := &File{instructions: split(string(text))}
	globals := maps.Clone(args)
	maps.DeleteFunc(globals, func(name, _ string) bool { return !isPlatformArg(name) })
	if globals == nil {
		globals = map[string]string{}
	}
	var stages []string
	var copies []use
	for at, in := range f.instructions {
		words := in.words()
		if in.syntax != "" {
			start := strings.LastIndex(in.text, in.syntax)
			f.uses = append(f.uses, use{at, start, start + len(in.syntax), in.syntax, true})
		}
		if len(words) == 0 {
			continue
		}
		var err error
		switch keyword := strings.ToUpper(words[0].text); {
		case keyword == "ARG" && len(stages) == 0:
			declare(globals, words[1:], args)
		case keyword == "FROM":
			if target != "" && slices.Contains(stages, strings.ToLower(target)) {
				return f.withCopies(copies), nil
			}
			stages, err = f.addStage(at, words[1:], stages, globals)
		case keyword == "COPY" || keyword == "RUN":
			copies = append(copies, fromFlags(at, words[1:])...)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", in.line, err)
		}
	}
	if target != "" && !slices.Contains(stages, strings.ToLower(target)) {
		return nil, fmt.Errorf("there is no stage %q; name one with FROM ... AS %s", target, target)
	}
	return f.withCopies(copies), nil
}

// Images lists the images that the file uses. With BuildKit, that includes the
// frontend in a "# syntax=" line, which the classic builder ignores.
func (f *File) Images(buildKit bool) []string {
	var images []string
	for _, u := range f.uses {
		if (buildKit || !u.syntax) && !slices.Contains(images, u.image) {
			images = append(images, u.image)
		}
	}
	return images
}

// Rewrite returns the file with images replaced, and its line numbers unchanged.
func (f *File) Rewrite(replacements map[string]string) []byte {
	var out strings.Builder
	for at, in := range f.instructions {
		text := in.text
		for _, u := range slices.Backward(f.uses) {
			if replacement, ok := replacements[u.image]; ok && u.instruction == at {
				text = text[:u.start] + replacement + text[u.end:]
			}
		}
		if text == in.text {
			out.WriteString(in.source + in.heredocs)
		} else {
			out.WriteString(text + "\n" + in.heredocs + strings.Repeat("\n", max(strings.Count(in.source, "\n")-1, 0)))
		}
	}
	return []byte(out.String())
}

func (f *File) addStage(at int, words []word, stages []string, globals map[string]string) ([]string, error) {
	words = slices.DeleteFunc(words, func(w word) bool { return strings.HasPrefix(w.text, "--") })
	if len(words) == 0 {
		return nil, fmt.Errorf("FROM names no image")
	}
	image := expand(words[0].text, globals)
	if strings.Contains(image, "$") {
		return nil, fmt.Errorf("kreg cannot work out the image %s; pass its value under args instead of a pattern", image)
	}
	if image == "" {
		return nil, fmt.Errorf("FROM %s is empty; give the argument a value under args", words[0].text)
	}
	if image != "scratch" && !slices.Contains(stages, strings.ToLower(image)) {
		f.uses = append(f.uses, use{instruction: at, start: words[0].start, end: words[0].start + len(words[0].text), image: image})
	}
	return append(stages, stageName(words)), nil
}

// stageName takes the words after FROM.
func stageName(words []word) string {
	if n := len(words); n >= 3 && strings.EqualFold(words[n-2].text, "AS") {
		return strings.ToLower(words[n-1].text)
	}
	return ""
}

// withCopies adds the uses that name no stage. BuildKit lets them name a later one.
func (f *File) withCopies(copies []use) *File {
	stages := []string{"", "scratch"}
	for _, in := range f.instructions {
		if words := in.words(); len(words) > 0 && strings.EqualFold(words[0].text, "FROM") {
			stages = append(stages, stageName(words[1:]))
		}
	}
	for _, u := range copies {
		if _, err := strconv.Atoi(u.image); err != nil && !strings.Contains(u.image, "$") && !slices.Contains(stages, strings.ToLower(u.image)) {
			f.uses = append(f.uses, u)
		}
	}
	return f
}

// fromFlags finds --from=X and --mount=...,from=X.
func fromFlags(at int, words []word) []use {
	var uses []use
	for _, w := range words {
		if !strings.HasPrefix(w.text, "--") {
			break
		}
		options, start := w.text[len("--"):], w.start+len("--")
		if rest, ok := strings.CutPrefix(options, "mount="); ok {
			options, start = rest, start+len("mount=")
		}
		for option := range strings.SplitSeq(options, ",") {
			if value, ok := strings.CutPrefix(strings.TrimLeft(option, `"'`), "from="); ok {
				image := strings.Trim(value, `"'`)
				offset := start + strings.LastIndex(option, image)
				uses = append(uses, use{instruction: at, start: offset, end: offset + len(image), image: image})
			}
			start += len(option) + len(",")
		}
	}
	return uses
}
