package crd

import (
	"slices"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// An expression is part of a parsed rule.
type expression struct {
	ast.Expr
	source *ast.SourceInfo
}

func parseRule(text string) (expression, bool) {
	p, err := parser.NewParser(parser.Macros(parser.AllMacros...), parser.PopulateMacroCalls(true), parser.EnableOptionalSyntax(true))
	if err != nil {
		return expression{}, false
	}
	parsed, problems := p.Parse(common.NewTextSource(text))
	if len(problems.GetErrors()) > 0 {
		return expression{}, false
	}
	return expression{parsed.Expr(), parsed.SourceInfo()}, true
}

// call returns the operator and operands of e, or "" if it is not a call.
func (e expression) call() (operator string, operands []expression) {
	if e.Kind() != ast.CallKind {
		return "", nil
	}
	for _, arg := range e.AsCall().Args() {
		operands = append(operands, expression{arg, e.source})
	}
	return e.AsCall().FunctionName(), operands
}

// A prover decides rules from two kinds of fact: the old rules held, and
// fields that are new are absent. When in doubt it proves nothing.
type prover struct {
	node  *node
	facts []expression
}

func (p *prover) holds(e expression) bool {
	if slices.ContainsFunc(p.facts, func(fact expression) bool { return entails(fact, e) }) {
		return true
	}
	switch operator, operands := e.call(); operator {
	case operators.LogicalAnd:
		return p.holds(operands[0]) && p.holds(operands[1])
	case operators.LogicalOr:
		return p.holds(operands[0]) || p.holds(operands[1])
	case operators.LogicalNot:
		return p.fails(operands[0])
	case operators.Conditional:
		return p.holds(operands[0]) && p.holds(operands[1]) || p.fails(operands[0]) && p.holds(operands[2])
	}
	return e.Kind() == ast.LiteralKind && e.AsLiteral() == types.True
}

func (p *prover) fails(e expression) bool {
	switch operator, operands := e.call(); operator {
	case operators.LogicalAnd:
		return p.fails(operands[0]) || p.fails(operands[1])
	case operators.LogicalOr:
		return p.fails(operands[0]) && p.fails(operands[1])
	case operators.LogicalNot:
		return p.holds(operands[0])
	}
	if e.Kind() != ast.SelectKind || !e.AsSelect().IsTestOnly() {
		return false
	}
	of := e.AsSelect().Operand().AsIdent()
	name, ok := apiservercel.Unescape(e.AsSelect().FieldName())
	return ok && (of == "self" || of == "oldSelf") && p.node.isNew(name)
}

// entails tells whether e is fact, with alternatives added or demands dropped.
func entails(fact, e expression) bool {
	factOp, f := fact.call()
	op, x := e.call()
	switch {
	case factOp == operators.LogicalOr:
		return entails(f[0], e) && entails(f[1], e)
	case op == operators.LogicalAnd:
		return entails(fact, x[0]) && entails(fact, x[1])
	case op == operators.LogicalOr && (entails(fact, x[0]) || entails(fact, x[1])):
		return true
	case factOp == operators.LogicalAnd:
		return entails(f[0], e) || entails(f[1], e)
	case factOp == operators.Conditional && op == factOp:
		return same(f[0], x[0]) && entails(f[1], x[1]) && entails(f[2], x[2])
	}
	return same(fact, e)
}

func same(a, b expression) bool {
	textA, errA := parser.Unparse(a.Expr, a.source)
	textB, errB := parser.Unparse(b.Expr, b.source)
	return errA == nil && errB == nil && textA == textB
}
