package regexpdiff

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
)

// edge stands for the start or the end of the text.
const edge rune = -1

// A state is the set of instructions that wait for the next rune, sorted and
// packed four bytes each so that it can be a map key.
type state string

// matched is the state once a match has been seen. No packed set is this short.
const matched state = "!"

type automaton struct{ *syntax.Prog }

func compile(expr string) (automaton, error) {
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return automaton{}, err
	}
	prog, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return automaton{}, err
	}
	return automaton{prog}, nil
}

// accepts reports whether a text that ends in this state, with the rune last, matches.
func (m automaton) accepts(at state, last rune) bool { return m.step(at, last, edge) == matched }

// step returns the state after reading r, where last is the rune before it.
func (m automaton) step(from state, last, r rune) state {
	if from == matched {
		return matched
	}
	// A match may start at any rune.
	pending := append([]uint32{uint32(m.Start)}, from.unpack()...)
	var waiting []uint32
	visited := map[uint32]bool{}
	for i := 0; i < len(pending); i++ {
		if visited[pending[i]] {
			continue
		}
		visited[pending[i]] = true
		switch inst := &m.Inst[pending[i]]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.MatchEmptyWidth(last, r) {
				pending = append(pending, inst.Out)
			}
		default:
			if r != edge && inst.MatchRune(r) {
				waiting = append(waiting, inst.Out)
			}
		}
	}
	return pack(waiting)
}

func (s state) unpack() []uint32 {
	var waiting []uint32
	for pc := range slices.Chunk([]byte(s), 4) {
		waiting = append(waiting, binary.BigEndian.Uint32(pc))
	}
	return waiting
}

func pack(waiting []uint32) state {
	slices.Sort(waiting)
	var packed []byte
	for _, pc := range slices.Compact(waiting) {
		packed = binary.BigEndian.AppendUint32(packed, pc)
	}
	return state(packed)
}
