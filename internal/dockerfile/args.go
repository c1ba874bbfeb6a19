package dockerfile

import (
	"regexp"
	"strings"
)

// isPlatformArg reports whether FROM may use an argument that no ARG declares.
func isPlatformArg(name string) bool {
	return regexp.MustCompile(`^(BUILD|TARGET)(PLATFORM|OS|ARCH|VARIANT)$`).MatchString(name)
}

// declare applies an ARG instruction that comes before the first FROM.
func declare(globals map[string]string, words []word, args map[string]string) {
	for _, w := range words {
		name, fallback, hasFallback := strings.Cut(w.text, "=")
		if value, ok := args[name]; ok {
			globals[name] = value
		} else if hasFallback {
			globals[name] = expand(fallback, globals)
		}
	}
}

// expand removes a word's quotes and replaces its variables, innermost first.
// It leaves those that use a pattern.
func expand(text string, values map[string]string) string {
	if len(text) >= 2 && text[0] == '\'' && text[len(text)-1] == '\'' {
		return text[1 : len(text)-1]
	}
	variable := regexp.MustCompile(`\$(\w+)|\$\{(\w+)(?:(:?[-+?]|#|%)([^${}]*))?\}`)
	expanded := strings.ReplaceAll(text, `"`, "")
	for range strings.Count(text, "$") {
		expanded = variable.ReplaceAllStringFunc(expanded, func(found string) string {
			match := variable.FindStringSubmatch(found)
			value, set := values[match[1]+match[2]]
			operator, operand := match[3], match[4]
			if strings.HasPrefix(operator, ":") {
				operator, set = operator[1:], value != ""
			}
			switch {
			case operator == "-" && !set, operator == "+" && set:
				return operand
			case (operator == "#" || operator == "%") && strings.ContainsAny(operand, "*?#%"):
				return found
			case operator == "#":
				return strings.TrimPrefix(value, operand)
			case operator == "%":
				return strings.TrimSuffix(value, operand)
			}
			return value
		})
	}
	return expanded
}
