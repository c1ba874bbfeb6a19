package crd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types/ref"
)

// The operators of terms that are not calls.
const (
	opLiteral  = "@literal"
	opVariable = "@variable"
	opField    = "@field"
	opList     = "@list"
	opOpaque   = "@opaque"
	// opTrueItems is the list of those of its arguments that are true.
	opTrueItems = "@trueItems"
)

// A term is part of a CEL rule, in a normal form: the only comparisons are ==
// and <, a method's receiver is its first argument, and loop variables are
// named by their depth. A loop's arguments are its range, variable and body.
type term struct {
	op   string
	args []*term
	// name is that of a variable or a field.
	name    string
	literal ref.Val
	// key is the same for terms that are the same.
	key string
}

func call(op string, args ...*term) *term {
	keys := make([]string, len(args))
	for i, arg := range args {
		keys[i] = arg.key
	}
	return &term{op: op, args: args, key: op + "(" + strings.Join(keys, ",") + ")"}
}

func literal(value ref.Val) *term {
	return &term{op: opLiteral, literal: value, key: fmt.Sprintf("%T(%#v)", value, value.Value())}
}

func variable(name string) *term { return &term{op: opVariable, name: name, key: name} }

func not(t *term) *term { return call(operators.LogicalNot, t) }

// equals puts a literal on the right, and other operands in a fixed order.
func equals(a, b *term) *term {
	inOrder := b.op == opLiteral || (a.op != opLiteral && a.key <= b.key)
	if !inOrder {
		a, b = b, a
	}
	return call(operators.Equals, a, b)
}

// join combines one or more terms with a binary operator.
func join(op string, terms []*term) *term {
	joined := terms[0]
	for _, t := range terms[1:] {
		joined = call(op, joined, t)
	}
	return joined
}

// isPath tells whether t only picks a value out of a variable.
func (t *term) isPath() bool {
	if t.op == opField || t.op == operators.Index {
		return t.args[0].isPath()
	}
	return t.op == opVariable
}

func isLoop(op string, args int) bool {
	loops := []string{operators.All, operators.Exists, operators.ExistsOne, operators.Filter, operators.Map}
	return args == 3 && slices.Contains(loops, op)
}
