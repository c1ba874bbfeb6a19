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
			branch := "├─"
			if i == len(n.Edges)-1 {
				branch = "└─"
			}
			from := e.From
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
		g.writeSubgraph(&b, fmt.Sprintf("c%d", i))
	}
	return b.String()
}

// writeSubgraph draws one channel. The ids of its nodes start with its own.
func (g Graph) writeSubgraph(b *strings.Builder, id string) {
	fmt.Fprintf(b, "  subgraph %s[%s]\n", id, mermaidLabel(g.title()))
	nodeIDs := map[string]string{}
	declare := func(name, title string) {
		if nodeIDs[name] == "" {
			nodeIDs[name] = fmt.Sprintf("%sn%d", id, len(nodeIDs))
			fmt.Fprintf(b, "    %s[%s]\n", nodeIDs[name], mermaidLabel(title))
		}
	}
	for _, node := range g.Nodes {
		declare(node.Name, node.title())
	}
	for _, node := range g.Nodes {
		for _, edge := range node.Edges {
			declare(edge.From, edge.From+absent)
			arrow := "-.->"
			if edge.Kind == "replaces" {
				arrow = "-->"
			}
			fmt.Fprintf(b, "    %s %s|%s| %s\n", nodeIDs[edge.From], arrow, mermaidLabel(edge.Kind), nodeIDs[node.Name])
		}
	}
	fmt.Fprintln(b, "  end")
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
