package cli

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"
)

const referencePath = "../../docs/commands.md"

var writeReference = flag.Bool("write-reference", false, "write docs/commands.md")

func TestReferenceIsCurrent(t *testing.T) {
	want := reference(newApp(Streams{}))
	if *writeReference {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, strings.ReplaceAll(string(got), "\r\n", "\n")); diff != "" {
		t.Errorf("docs/commands.md is stale; run `make docs`\n%s", diff)
	}
}

// reference returns the command reference, in Markdown.
func reference(app *cli.App) string {
	var index, sections strings.Builder
	var describe func(path string, command *cli.Command)
	describe = func(path string, command *cli.Command) {
		path += " " + command.Name
		for _, sub := range command.VisibleCommands() {
			describe(path, sub)
		}
		if len(command.Subcommands) > 0 {
			return
		}
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), tableCell(sentence(command.Usage)))
		flags := slices.DeleteFunc(command.VisibleFlags(), func(f cli.Flag) bool {
			return f == cli.HelpFlag || f.(cli.CategorizableFlag).GetCategory() == "Global"
		})
		usage := strings.TrimSpace(path + " " + command.ArgsUsage)
		fmt.Fprintf(&sections, "\n## %s\n\n%s\n\n```\n%s\n```\n%s%s", path, prose(sentence(command.Usage)), usage, paragraphs(command.Description), flagTable(flags))
	}
	var category string
	for _, command := range app.VisibleCommands() {
		if command.Category != category {
			category = command.Category
			fmt.Fprintf(&index, "| **%s** | |\n", category)
		}
		describe(app.Name, command)
	}
	return "<!-- Generated from the commands' help by `make docs`. -->\n\n# Commands\n\n" +
		"Flags work before and after arguments. Results go to standard output, and progress to standard error.\n" +
		"The exit code is 0 for success, 1 for a failure or a check that found problems, and 2 for wrong usage.\n\n" +
		"| Command | Job |\n| --- | --- |\n" + index.String() + "\n## Flags of every command\n" + flagTable(globalFlags("")) + sections.String()
}

// paragraphs turns help text into Markdown, in which indented lines are code.
func paragraphs(help string) string {
	var b strings.Builder
	inCode := false
	for i, line := range strings.Split(help, "\n") {
		if line == "" {
			b.WriteString(strings.Repeat("\n", min(i, 1)))
			continue
		}
		isCode := strings.HasPrefix(line, "  ")
		if i == 0 || isCode != inCode && !strings.HasSuffix(b.String(), "\n\n") {
			b.WriteString("\n")
		}
		if inCode = isCode; inCode {
			b.WriteString("  " + line + "\n")
		} else {
			b.WriteString(prose(line) + "\n")
		}
	}
	return b.String()
}

func flagTable(flags []cli.Flag) string {
	if len(flags) == 0 {
		return ""
	}
	table := "\n| Flag | Meaning |\n| --- | --- |\n"
	for _, f := range flags {
		// urfave/cli prints a flag as its spellings, a tab and its help.
		spelling, help, _ := strings.Cut(f.String(), "\t")
		spelling, _, repeats := strings.Cut(spelling, " [ ")
		help = regexp.MustCompile(` \(default: (false|0s?)\)| \[[$%].*\]$`).ReplaceAllString(help, "")
		help = sentence(help)
		if repeats && !strings.Contains(help, "repeat") {
			help += " Can be repeated."
		}
		for _, variable := range f.(cli.DocGenerationFlag).GetEnvVars() {
			help += " Variable: `" + variable + "`."
		}
		table += fmt.Sprintf("| %s | %s |\n", tableCell("`"+spelling+"`"), tableCell(help))
	}
	return table
}

func sentence(text string) string {
	if first, _, _ := strings.Cut(text, " "); !strings.ContainsAny(first, ".-") && first != "kreg" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

// prose escapes what Markdown would take for markup, outside code spans.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("<", `\<`, "*", `\*`, "$", `\$`, "~", `\~`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func tableCell(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }
