// Package regexpdiff decides whether one regular expression matches
// everything that another does.
package regexpdiff

import (
	"cmp"
	"errors"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// ErrTooComplex means that the search gave up.
var ErrTooComplex = errors.New("the expressions are too complex to compare")

// maxSteps bounds the search, whose worst case is exponential.
const maxSteps = 200_000

// Example returns a shortest string that a matches and b does not, if there
// is one. As with [regexp.MatchString], a match may be anywhere in the string.
func Example(a, b string) (example string, found bool, err error) {
	first, err := compile(a)
	if err != nil {
		return "", false, err
	}
	second, err := compile(b)
	if err != nil {
		return "", false, err
	}

	// The search runs both automata in step, breadth first.
	type position struct {
		a, b state
		last rune
	}
	type visit struct {
		position
		text string
	}
	letters := alphabet(first, second)
	queue := []visit{{position: position{last: edge}}}
	seen := map[position]bool{}
	steps := 0
	for len(queue) > 0 {
		at := queue[0]
		queue = queue[1:]
		if first.accepts(at.a, at.last) && !second.accepts(at.b, at.last) {
			return at.text, true, nil
		}
		steps += len(letters)
		if steps > maxSteps {
			return "", false, ErrTooComplex
		}
		for _, r := range letters {
			next := position{first.step(at.a, at.last, r), second.step(at.b, at.last, r), class(r)}
			if next.b != matched && !seen[next] {
				seen[next] = true
				queue = append(queue, visit{next, at.text + string(r)})
			}
		}
	}
	return "", false, nil
}

// class maps a rune to one that every assertion such as \b or ^ treats alike.
func class(r rune) rune {
	switch {
	case r == '\n':
		return r
	case syntax.IsWordChar(r):
		return 'a'
	}
	return ' '
}

// alphabet returns a rune from each range that the automata can tell apart,
// the most readable first.
func alphabet(automata ...automaton) []rune {
	starts := []rune{0, '\n', '\n' + 1, ' ', '0', '9' + 1, 'A', 'Z' + 1, '_', '_' + 1, 'a', 'z' + 1, 0xE000}
	for _, m := range automata {
		for _, inst := range m.Inst {
			starts = append(starts, boundaries(inst)...)
		}
	}
	starts = slices.DeleteFunc(starts, func(r rune) bool { return !utf8.ValidRune(r) })
	slices.SortFunc(starts, func(a, b rune) int { return cmp.Or(readability(a)-readability(b), int(a-b)) })
	return slices.Compact(starts)
}

// boundaries returns the first rune of each range that an instruction matches,
// and the first rune after it.
func boundaries(inst syntax.Inst) []rune {
	var runes []rune
	if len(inst.Rune) != 1 {
		for span := range slices.Chunk(inst.Rune, 2) {
			runes = append(runes, span[0], span[1]+1)
		}
		return runes
	}
	// A single rune may be matched in any case.
	r := inst.Rune[0]
	runes = append(runes, r, r+1)
	for folded := unicode.SimpleFold(r); folded != r; folded = unicode.SimpleFold(folded) {
		runes = append(runes, folded, folded+1)
	}
	return runes
}

// readability ranks a rune for use in an example. Lower is better.
func readability(r rune) int {
	classes := []func(rune) bool{unicode.IsLower, unicode.IsDigit, unicode.IsLetter, unicode.IsPrint}
	for rank, inClass := range classes {
		if r < unicode.MaxASCII && inClass(r) {
			return rank
		}
	}
	return len(classes)
}
