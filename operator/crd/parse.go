package crd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
)

// parseRule returns nil for a rule that is not CEL.
func parseRule(v rule) *term {
	// With no macros, has() and the loops stay calls.
	p, err := parser.NewParser(parser.EnableOptionalSyntax(true))
	if err != nil {
		return nil
	}
	parsed, problems := p.Parse(common.NewTextSource(v.Rule))
	if len(problems.GetErrors()) > 0 {
		return nil
	}
	s := naming{names: map[string]*term{}}
	if optionalOldSelf(v) {
		// Picking a field of an optional does not fail, so it is no path.
		s.names["oldSelf"] = &term{op: opOpaque, key: "optional oldSelf"}
	}
	return s.term(parsed.Expr())
}

// A naming holds what the variables at one place in a rule stand for.
type naming struct {
	names map[string]*term
	depth int
}

func (s naming) with(name ast.Expr, value *term) naming {
	s.names = maps.Clone(s.names)
	s.names[name.AsIdent()] = value
	return s
}

func (s naming) terms(exprs []ast.Expr) []*term {
	terms := make([]*term, len(exprs))
	for i, e := range exprs {
		terms[i] = s.term(e)
	}
	return terms
}

func (s naming) term(e ast.Expr) *term {
	switch e.Kind() {
	case ast.LiteralKind:
		return literal(e.AsLiteral())
	case ast.IdentKind:
		if bound := s.names[e.AsIdent()]; bound != nil {
			return bound
		}
		return variable(e.AsIdent())
	case ast.SelectKind:
		owner, name := s.term(e.AsSelect().Operand()), e.AsSelect().FieldName()
		return &term{op: opField, args: []*term{owner}, name: name, key: owner.key + "." + name}
	case ast.ListKind:
		if optional := e.AsList().OptionalIndices(); len(optional) > 0 {
			return call(fmt.Sprint(opList, optional), s.terms(e.AsList().Elements())...)
		}
		return call(opList, s.terms(e.AsList().Elements())...)
	case ast.MapKind:
		var entries []*term
		for _, entry := range e.AsMap().Entries() {
			pair := entry.AsMapEntry()
			entries = append(entries, s.term(pair.Key()), s.term(pair.Value()), literal(types.Bool(pair.IsOptional())))
		}
		return call(opOpaque, entries...)
	case ast.CallKind:
		return s.call(e.AsCall())
	}
	return &term{op: opOpaque, key: fmt.Sprintf("%p", e)}
}

func (s naming) call(c ast.CallExpr) *term {
	op, args := c.FunctionName(), c.Args()
	if c.IsMemberFunction() {
		args = append([]ast.Expr{c.Target()}, args...)
	}
	if op == operators.Has && len(args) != 1 {
		op = opOpaque
	}
	if isLoop(op, len(args)) {
		return s.loop(op, args[0], args[1], args[2])
	}
	return normalCall(op, s.terms(args))
}

// loop turns a count over a written list, which is how controller-gen says "exactly one of", into a sum.
func (s naming) loop(op string, over, name, body ast.Expr) *term {
	items := s.term(over)
	counts := op == operators.Filter || op == operators.ExistsOne
	item := variable(fmt.Sprint("@", s.depth))
	inner := s.with(name, item)
	inner.depth++
	test := inner.term(body)
	if !counts || items.op != opList || len(items.args) == 0 || test != item {
		return call(op, items, item, test)
	}
	if op == operators.Filter {
		return call(opTrueItems, items.args...)
	}
	return equals(countTrue(items.args), literal(types.IntOne))
}

func countTrue(tests []*term) *term {
	addends := make([]*term, len(tests))
	for i, test := range tests {
		addends[i] = call(operators.Conditional, test, literal(types.IntOne), literal(types.IntZero))
	}
	return join(operators.Add, addends)
}

func normalCall(op string, args []*term) *term {
	switch op {
	case operators.Equals:
		if args[1].literal == types.True {
			return args[0]
		}
		return equals(args[0], args[1])
	case operators.NotEquals:
		return not(equals(args[0], args[1]))
	case operators.Greater:
		return call(operators.Less, args[1], args[0])
	case operators.GreaterEquals:
		return not(call(operators.Less, args[0], args[1]))
	case operators.LessEquals:
		return not(call(operators.Less, args[1], args[0]))
	case operators.In:
		return oneOfLiterals(args[0], args[1])
	case overloads.Size:
		if len(args) == 1 && args[0].op == opTrueItems {
			return countTrue(args[0].args)
		}
	}
	return call(op, args...)
}

func oneOfLiterals(value, list *term) *term {
	isComputed := func(t *term) bool { return t.op != opLiteral }
	if list.op != opList || len(list.args) == 0 || slices.ContainsFunc(list.args, isComputed) {
		return call(operators.In, value, list)
	}
	tests := make([]*term, len(list.args))
	for i, item := range list.args {
		tests[i] = equals(value, item)
	}
	return join(operators.LogicalOr, tests)
}
