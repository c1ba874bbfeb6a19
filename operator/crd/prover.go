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
	p, err := parser.NewParser(
		parser.Macros(parser.AllMacros...),
		parser.PopulateMacroCalls(true),
		parser.EnableOptionalSyntax(true),
	)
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

// holds tells whether e is known to be true of every old value.
func (p *prover) holds(e expression) bool {
	if slices.ContainsFunc(p.facts, func(fact expression) bool { return entails(fact, e) }) {
		return true
	}
	operator, operands := e.call()
	switch operator {
	case operators.LogicalAnd:
		return p.holds(operands[0]) && p.holds(operands[1])
	case operators.LogicalOr:
		return p.holds(operands[0]) || p.holds(operands[1])
	case operators.LogicalNot:
		return p.fails(operands[0])
	case operators.Conditional:
		condition, then, otherwise := operands[0], operands[1], operands[2]
		return (p.holds(condition) && p.holds(then)) || (p.fails(condition) && p.holds(otherwise))
	}
	return e.Kind() == ast.LiteralKind && e.AsLiteral() == types.True
}

// fails tells whether e is known to be false of every old value.
func (p *prover) fails(e expression) bool {
	operator, operands := e.call()
	switch operator {
	case operators.LogicalAnd:
		return p.fails(operands[0]) || p.fails(operands[1])
	case operators.LogicalOr:
		return p.fails(operands[0]) && p.fails(operands[1])
	case operators.LogicalNot:
		return p.holds(operands[0])
	}
	return p.testsNewField(e)
}

// testsNewField tells whether e is has(self.NAME) or has(oldSelf.NAME), for a new field.
func (p *prover) testsNewField(e expression) bool {
	if e.Kind() != ast.SelectKind || !e.AsSelect().IsTestOnly() {
		return false
	}
	subject := e.AsSelect().Operand().AsIdent()
	name, ok := apiservercel.Unescape(e.AsSelect().FieldName())
	return ok && (subject == "self" || subject == "oldSelf") && p.node.isNew(name)
}

// entails tells whether goal is fact, with alternatives added or demands dropped.
func entails(fact, goal expression) bool {
	factOp, facts := fact.call()
	goalOp, goals := goal.call()
	switch {
	case factOp == operators.LogicalOr:
		return entails(facts[0], goal) && entails(facts[1], goal)
	case goalOp == operators.LogicalAnd:
		return entails(fact, goals[0]) && entails(fact, goals[1])
	case goalOp == operators.LogicalOr && (entails(fact, goals[0]) || entails(fact, goals[1])):
		return true
	case factOp == operators.LogicalAnd:
		return entails(facts[0], goal) || entails(facts[1], goal)
	case factOp == operators.Conditional && goalOp == factOp:
		return same(facts[0], goals[0]) && entails(facts[1], goals[1]) && entails(facts[2], goals[2])
	}
	return same(fact, goal)
}

func same(a, b expression) bool {
	textA, errA := parser.Unparse(a.Expr, a.source)
	textB, errB := parser.Unparse(b.Expr, b.source)
	return errA == nil && errB == nil && textA == textB
}
