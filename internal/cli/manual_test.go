package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// manualFiles returns the text of the README, the docs and the examples, by path.
func manualFiles(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, root := range []string{"../../README.md", "../../docs", "../../examples"} {
		expect.OK(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			isText := slices.Contains([]string{".md", ".mk", ".sh", ".yml", ".yaml"}, filepath.Ext(path))
			if err != nil || (!isText && entry.Name() != "Makefile") {
				return err
			}
			text, err := os.ReadFile(path)
			files[filepath.Clean(path)] = strings.ReplaceAll(string(text), "\r\n", "\n")
			return err
		}))
	}
	return files
}

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	codeSpan  = regexp.MustCompile("`([^`]+)`")
	comment   = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	// A call is at the start of a line, or after a prompt, a YAML key or one of the shell's operators.
	kregCall = regexp.MustCompile(`(?m)(?:^\s*|\$ |- |run: |[|&;({] *)(?:kreg|\$\(KREG\)) +([^|&;()<>\n]+)`)
)

// kregCalls returns the arguments of each call of kreg in a file's code.
func kregCalls(path, text string) (calls [][]string) {
	code := []string{text}
	if filepath.Ext(path) == ".md" {
		code = nil
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			code = append(code, block[2])
		}
		for _, span := range codeSpan.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			code = append(code, strings.ReplaceAll(span[1], "\n", " "))
		}
	}
	for _, piece := range code {
		piece = comment.ReplaceAllString(strings.ReplaceAll(piece, "\\\n", " "), "")
		for _, call := range kregCall.FindAllStringSubmatch(piece, -1) {
			calls = append(calls, strings.Fields(call[1]))
		}
	}
	return calls
}

// unknownWord returns the first command or flag among args that kreg does not have, or "".
func unknownWord(app *cli.App, args []string) string {
	command := &cli.Command{Subcommands: app.Commands, Flags: app.Flags}
	for i := 0; i < len(args); i++ {
		word := strings.Trim(args[i], "[]")
		flag, _, _ := strings.Cut(word, "=")
		hasFlag := func(f cli.Flag) bool { return slices.Contains(f.Names(), strings.TrimLeft(flag, "-")) }
		switch {
		case word == "--" || word == "--help":
			return ""
		case len(word) > 1 && word[0] == '-':
			if !slices.ContainsFunc(command.Flags, hasFlag) {
				return flag
			}
			if takesValue(command.Flags, word) {
				i++
			}
		case len(command.Subcommands) > 0:
			command = command.Command(word)
			if command == nil {
				return word
			}
		case command.Name == runCommandName:
			return ""
		}
	}
	return ""
}

func TestTheManualNamesOnlyCommandsAndFlagsThatExist(t *testing.T) {
	app := newApp(Streams{})
	for line, want := range map[string]string{"kreg lod x": "lod", "a && kreg load x --restar": "--restar", "kreg run ls -l": ""} {
		expect.Equal(t, line, unknownWord(app, kregCalls("x.md", "`"+line+"`")[0]), want)
	}
	for path, text := range manualFiles(t) {
		for _, args := range kregCalls(path, text) {
			if word := unknownWord(app, args); word != "" {
				t.Errorf("%s has `kreg %s`, and kreg has no such %s", path, strings.Join(args, " "), word)
			}
		}
	}
}

var (
	link         = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\w -]`)
)

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (found []string) {
	for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		found = append(found, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return found
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	files := manualFiles(t)
	for path, text := range files {
		if filepath.Ext(path) != ".md" {
			continue
		}
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(files[target]), anchor) {
				t.Errorf("%s links to #%s, which %s does not have", path, anchor, target)
			}
		}
	}
}
