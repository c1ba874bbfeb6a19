package catalog

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// String draws the graph as text: each bundle, and under it those that upgrade to it.
func (g Graph) String() string {
	var b strings.Builder
	fmt.Fprintln(&b, printable(g.title()))
	present := map[string]bool{}
	for _, n := range g.Nodes {
		present[n.Name] = true
	}
	for _, n := range g.Nodes {
		fmt.Fprintf(&b, "  %s\n", printable(n.title()))
		for i, e := range n.Edges {
			branch, from := "├─", e.From
			if i == len(n.Edges)-1 {
				branch = "└─"
			}
			if !present[from] {
				from += absent
			}
			fmt.Fprintf(&b, "  %s %s %s\n", branch, e.Kind, printable(from))
		}
	}
	return b.String()
}

// Mermaid draws graphs as one Mermaid flowchart, with arrows in the direction
// of the upgrade.
func Mermaid(graphs []Graph) string {
	var b strings.Builder
	fmt.Fprintln(&b, "graph LR")
	for i, g := range graphs {
		fmt.Fprintf(&b, "  subgraph c%d[%s]\n", i, mermaidLabel(g.title()))
		ids := map[string]string{}
		declare := func(name, title string) string {
			if ids[name] == "" {
				ids[name] = fmt.Sprintf("c%dn%d", i, len(ids))
				fmt.Fprintf(&b, "    %s[%s]\n", ids[name], mermaidLabel(title))
			}
			return ids[name]
		}
		for _, n := range g.Nodes {
			declare(n.Name, n.title())
		}
		for _, n := range g.Nodes {
			for _, e := range n.Edges {
				from, arrow := declare(e.From, e.From+absent), "-.->"
				if e.Kind == "replaces" {
					arrow = "-->"
				}
				fmt.Fprintf(&b, "    %s %s|%s| %s\n", from, arrow, mermaidLabel(e.Kind), ids[n.Name])
			}
		}
		fmt.Fprintln(&b, "  end")
	}
	return b.String()
}

const absent = " (not in the channel)"

func (g Graph) title() string {
	return g.Package + ", channel " + g.Channel + mark(g.Default, "default") + mark(g.Deprecated, "deprecated")
}

func (n Node) title() string {
	return n.Name + mark(n.Head, "head") + mark(n.Deprecated, "deprecated")
}

func mark(set bool, word string) string {
	if !set {
		return ""
	}
	return " (" + word + ")"
}

func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// mermaidLabel quotes text. Labels may hold HTML and Markdown, so all but
// plain characters become Mermaid's entity codes.
func mermaidLabel(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-+()", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return `"` + b.String() + `"`
}
