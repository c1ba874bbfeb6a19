package dockerfile

import (
	"regexp"
	"slices"
	"strings"
)

// instruction is one instruction, or one line that holds none.
type instruction struct {
	line     int
	source   string // its lines as written
	heredocs string // the here-documents that follow them
	text     string // its lines joined
	syntax   string // the frontend, if this is the syntax directive
}

// split divides a Dockerfile so that every line belongs to one instruction.
func split(file string) []instruction {
	directive := regexp.MustCompile(`^\s*#\s*(?i:(syntax|escape|check))\s*=\s*(.*?)\s*$`)
	heredoc := regexp.MustCompile(`^\d*<<-?["']?([^<"'\s]+)["']?$`)
	lines := slices.Collect(strings.Lines(strings.TrimPrefix(file, "\ufeff")))
	escape, inDirectives := `\`, true
	var instructions []instruction
	for next := 0; next < len(lines); {
		in := instruction{line: next + 1}
		match := directive.FindStringSubmatch(lines[next])
		if inDirectives = inDirectives && match != nil; inDirectives {
			switch strings.ToLower(match[1]) {
			case "escape":
				escape = match[2]
			case "syntax":
				in.syntax = match[2]
			}
		}
		for continued := true; continued && next < len(lines); next++ {
			line := strings.TrimRight(lines[next], " \t\r\n")
			first := in.source == ""
			in.source += lines[next]
			switch {
			case !isBlank(line):
				line, continued = strings.CutSuffix(line, escape)
				in.text += line
			case first:
				in.text, continued = line, false
			}
		}
		for _, w := range in.words() {
			if match := heredoc.FindStringSubmatch(w.text); match != nil {
				end := slices.IndexFunc(lines[next:], func(line string) bool { return strings.Trim(line, "\t\r\n") == match[1] })
				in.heredocs += strings.Join(lines[next:next+end+1], "")
				next += end + 1
			}
		}
		instructions = append(instructions, in)
	}
	return instructions
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// word is a run of text that has no white space outside quotes.
type word struct {
	text  string
	start int
}

func (in instruction) words() []word {
	if isBlank(in.text) {
		return nil
	}
	var words []word
	start, quote := 0, rune(0)
	for at, c := range in.text + " " {
		switch {
		case quote != 0 && at < len(in.text):
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == ' ' || c == '\t':
			if at > start {
				words = append(words, word{in.text[start:at], start})
			}
			start = at + 1
		}
	}
	return words
}
