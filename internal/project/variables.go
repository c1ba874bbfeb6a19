package project

import (
	"errors"
	"fmt"
	"strings"
)

const modulePrefix = "gomod:"

// variables gives ${NAME} and ${gomod:MODULE} their values.
type variables struct {
	env           LookupEnv
	moduleVersion func(module string) (string, error)
}

// expand replaces each ${...} in text; $${ stands for a literal ${. On an error
// it returns the text before the variable at fault.
func (v variables) expand(text string) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, nil
		}
		out.WriteString(before)
		if strings.HasSuffix(before, "$") {
			out.WriteString("{")
			text = rest
			continue
		}
		end := closingBrace(rest)
		if end < 0 {
			return out.String(), errors.New("${ is not closed; add the }, or write $${ for a literal ${")
		}
		value, err := v.value(rest[:end])
		if err != nil {
			return out.String(), err
		}
		out.WriteString(value)
		text = rest[end+1:]
	}
}

// value evaluates what stands between the braces.
func (v variables) value(expression string) (string, error) {
	name, fallback, hasFallback := strings.Cut(expression, ":-")
	isModule := strings.HasPrefix(name, modulePrefix) && v.moduleVersion != nil
	if !isModule && !isVariableName(name) {
		return "", fmt.Errorf("${%s} is not a variable; write ${NAME}, ${NAME:-default} or ${gomod:MODULE}", expression)
	}
	value, err := v.lookUp(name)
	if value == "" && hasFallback {
		return v.expand(fallback)
	}
	return value, err
}

func (v variables) lookUp(name string) (string, error) {
	if module, ok := strings.CutPrefix(name, modulePrefix); ok {
		return v.moduleVersion(module)
	}
	value, set := v.env(name)
	if !set {
		return "", fmt.Errorf("the variable %s is not set; export it, or write ${%s:-default}", name, name)
	}
	return value, nil
}

// closingBrace finds the brace that closes one opened before text, or -1.
func closingBrace(text string) int {
	const maxNesting = 16
	depth := 1
	for i, c := range text {
		switch c {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			return i
		}
		if depth > maxNesting {
			break
		}
	}
	return -1
}

func isVariableName(name string) bool {
	for i, c := range name {
		isLetter := c == '_' || ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
		isInnerDigit := i > 0 && '0' <= c && c <= '9'
		if !isLetter && !isInnerDigit {
			return false
		}
	}
	return name != ""
}

// Expand gives the variables in text their values, by the rules of kreg.yaml,
// for the other files that people write for kreg.
func Expand(text string, env LookupEnv) (string, error) {
	return variables{env: env}.expand(text)
}
