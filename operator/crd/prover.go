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

func (p *prover) assume(e expression) {
	p.facts = append(p.facts, e)
	if operator, operands := e.call(); operator == operators.LogicalAnd {
		p.assume(operands[0])
		p.assume(operands[1])
	}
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

// entails tells whether e is fact, or fact with more alternatives.
func entails(fact, e expression) bool {
	if operator, operands := fact.call(); operator == operators.LogicalOr {
		return entails(operands[0], e) && entails(operands[1], e)
	}
	if operator, operands := e.call(); operator == operators.LogicalOr {
		return entails(fact, operands[0]) || entails(fact, operands[1])
	}
	a, errA := parser.Unparse(fact.Expr, fact.source)
	b, errB := parser.Unparse(e.Expr, e.source)
	return errA == nil && errB == nil && a == b
}
