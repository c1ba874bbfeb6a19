package crd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// widgets returns a release of one CRD. spec holds lines to add to the CRD's spec.
func widgets(t *testing.T, name, spec string) Release {
	t.Helper()
	var d definition
	for _, text := range []string{
		"{metadata: {name: w.x.io}, spec: {group: x.io, scope: Namespaced, names: {kind: W, plural: w}}}",
		"spec: {" + spec + "}",
	} {
		if err := yaml.UnmarshalStrict([]byte(text), &d); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return Release{Name: name, CRDs: []*definition{&d}}
}

// versionWith returns a served version whose field f has the given keywords.
func versionWith(name, settings, keywords string) string {
	return fmt.Sprintf("{name: %s, served: true, schema: {openAPIV3Schema: {type: object, properties: {f: {%s}}}}, %s}", name, keywords, settings)
}

func withField(t *testing.T, keywords string) Release {
	t.Helper()
	return widgets(t, "", "versions: ["+versionWith("v1", "storage: true", keywords)+"]")
}

func lines(findings []Finding) string {
	var texts []string
	for _, f := range findings {
		texts = append(texts, strings.Replace(f.String(), " w.x.io", "", 1))
	}
	return strings.Join(texts, "\n")
}

const (
	str      = "type: string, "
	integer  = "type: integer, "
	object   = "type: object, "
	strList  = "type: array, items: {type: string}, "
	keyed    = "type: array, items: {type: object, required: [a, b], properties: {a: {type: string}, b: {type: string}}}, "
	hasA     = "type: object, properties: {a: {type: string}}, "
	hasAB    = "type: object, properties: {a: {type: string}, b: {type: string}}, "
	keep     = "x-kubernetes-preserve-unknown-fields: true, "
	listType = "x-kubernetes-list-type: "
	byKeys   = listType + "map, x-kubernetes-list-map-keys: "
)

func celRules(rules ...string) string {
	for i, r := range rules {
		rules[i] = fmt.Sprintf("{rule: %q}", r)
	}
	return "x-kubernetes-validations: [" + strings.Join(rules, ", ") + "]"
}

func TestSafeSchemaChanges(t *testing.T) {
	for name, c := range map[string][2]string{
		"description":                   {str + "description: a", str + "description: b, title: c, example: d"},
		"enum value added":              {str + "enum: [a]", str + "enum: [b, a]"},
		"enum dropped":                  {str + "enum: [a]", str},
		"enum replaced by a pattern":    {str + "enum: [a, bc]", str + "pattern: '^[a-c]+$', maxLength: 2"},
		"bounds loosened":               {integer + "minimum: 1, maximum: 5", integer + "minimum: 0"},
		"same integers":                 {integer + "maximum: 9", integer + "maximum: 10, exclusiveMaximum: true"},
		"exclusive dropped":             {"type: number, minimum: 1, exclusiveMinimum: true", "type: number, minimum: 1"},
		"multipleOf divides":            {integer + "multipleOf: 4", integer + "multipleOf: 2"},
		"zero minimum sizes":            {strList, strList + "minItems: 0"},
		"minProperties met by required": {hasA + "required: [a]", hasA + "required: [a], minProperties: 1"},
		"pattern widened":               {str + "pattern: '^[a-z]+$'", str + "pattern: '^[a-z0-9]*$'"},
		"pattern dropped":               {str + "pattern: a", str},
		"integer to number":             {integer, "type: number"},
		"integer to int-or-string":      {integer, "x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '%$'"},
		"int-or-string spelled out":     {"x-kubernetes-int-or-string: true", "x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]"},
		"string to anything":            {str, keep},
		"format widened":                {integer + "format: int32", integer + "format: int64"},
		"format within the bounds":      {integer + "minimum: 0, maximum: 9", integer + "minimum: 0, maximum: 9, format: int32"},
		"format that nothing enforces":  {str, str + "format: colour"},
		"format respelled":              {str + "format: datetime", str + "format: date-time"},
		"nullable":                      {str, str + "nullable: true"},
		"no longer required":            {hasA + "required: [a]", hasA},
		"required with a default":       {object + "properties: {a: {type: string, default: x}}", object + "required: [a], properties: {a: {type: string, default: x}}"},
		"new required with a default":   {object, object + "required: [a], properties: {a: {type: string, default: x}}"},
		"required in a new object":      {object, object + "properties: {o: {" + hasA + "required: [a]}}"},
		"default respelled":             {object + keep + "default: {a: 1, b: 2}", object + keep + "default: {b: 2.0, a: 1}"},
		"atomic list marker":            {strList, strList + listType + "atomic"},
		"granular map marker":           {hasA, hasA + "x-kubernetes-map-type: granular"},
		"map keys reordered":            {keyed + byKeys + "[a, b]", keyed + byKeys + "[b, a]"},
		"unknown fields now kept":       {hasA, hasA + keep},
		"fields become a map":           {hasAB, object + "additionalProperties: {type: string}"},
		"map values loosened":           {object + "additionalProperties: {type: string, maxLength: 3}", object + "additionalProperties: {type: string}"},
		"anyOf branch added":            {hasAB + "anyOf: [{required: [a]}]", hasAB + "anyOf: [{required: [b]}, {required: [a]}]"},
		"oneOf becomes anyOf":           {hasAB + "oneOf: [{required: [a]}, {required: [b]}]", hasAB + "anyOf: [{required: [a]}, {required: [b]}]"},
		"oneOf branch for a new field":  {hasA + "oneOf: [{required: [a]}]", hasAB + "oneOf: [{required: [b]}, {required: [a]}]"},
		"not narrowed":                  {hasAB + "not: {required: [a]}", hasAB + "not: {required: [a, b]}"},
		"rule removed":                  {str + celRules("self != 'a'"), str},
		"rule reformatted":              {str + celRules("self != 'a'"), str + `x-kubernetes-validations: [{rule: "self!=\n \"a\"", message: other}]`},
		"rule gains an alternative":     {str + celRules("self == 'a' || self == 'b'"), str + celRules("self == 'c' || self == 'b' || self == 'a'")},
		"rule's branch loosened":        {str + celRules("self != '' ? self == 'a' : true"), str + celRules("self != '' ? self == 'a' || self == 'b' : true")},
		"rule split":                    {str + celRules("self != 'a' && self != 'b'"), str + celRules("self != 'b'", "self != 'a'")},
		"rule about a new field":        {hasA, hasAB + celRules("!(has(self.a) && has(self.b))", "has(self.b) ? self.b != '' : true")},
	} {
		t.Run(name, func(t *testing.T) {
			if got := lines(Compare(withField(t, c[0]), withField(t, c[1]))); got != "" {
				t.Error(got)
			}
		})
	}
}

func TestStatusDefaultIsOnlyAWarning(t *testing.T) {
	withStatus := func(value string) Release {
		return widgets(t, "", versions(strings.Replace(versionWith("v1", storage, str+"default: "+value), "{f:", "{status:", 1)))
	}
	if got := lines(Compare(withStatus("a"), withStatus("b"))); got != `warning: v1 status: default changed: "a" -> "b" [default]` {
		t.Error(got)
	}
}

func TestSchemaFindings(t *testing.T) {
	for _, c := range [][3]string{
		{hasAB, hasA, "breaking: v1 f.b: field removed: string -> (none) [field-removed]"},
		{hasAB, hasA + keep, "warning: v1 f.b: field removed, though kept as an unknown field: string -> (none) [field-removed]"},
		{hasA + keep, hasAB + keep, "warning: v1 f.b: new field where any value was kept before: any -> string [field-added]"},
		{hasA, str + "maxLength: 1", "breaking: v1 f: type changed: object -> string [type]"},
		{"type: number", integer, "breaking: v1 f: type changed: number -> integer [type]"},
		{strList, "type: array, items: {type: string, minLength: 1}", "breaking: v1 f[*]: minLength added: (none) -> 1 [minLength]"},
		{object + "additionalProperties: {" + hasAB + "}", object + "additionalProperties: {" + hasA + "}", "breaking: v1 f.*.b: field removed: string -> (none) [field-removed]"},
		{object + "additionalProperties: {type: string}", hasA, "breaking: v1 f.*: map entries are no longer kept: string -> (none) [field-removed]"},
		{object + keep, object + "additionalProperties: {type: string}", "breaking: v1 f.*: type changed: any -> string [type]"},
		{hasA + keep, hasA, "breaking: v1 f: unknown fields are now pruned: true -> false [preserve-unknown-fields]"},
		{hasA, hasA + "required: [a]", "breaking: v1 f.a: field is now required: optional -> required [required]"},
		{hasA, hasAB + "required: [b]", "breaking: v1 f.b: new field is required: (none) -> required [required]"},
		{str, str + "enum: [a]", `breaking: v1 f: enum added: (none) -> "a" [enum]`},
		{str + "enum: [a, b]", str + "enum: [a, c]", `breaking: v1 f: enum value "b" removed: "a", "b" -> "a", "c" [enum]`},
		{str + "enum: [a, bc]", str + "enum: [a, bc], maxLength: 1", "breaking: v1 f: maxLength added: (none) -> 1 [maxLength]"},
		{str, str + "default: a", `warning: v1 f: default added, which existing objects will take: (none) -> "a" [default]`},
		{str + "default: a", str + "default: b", `breaking: v1 f: default changed: "a" -> "b" [default]`},
		{str + "default: a", str, `breaking: v1 f: default removed: "a" -> (none) [default]`},
		{
			hasA + "not: {required: [a]}", object + "properties: {a: {type: string, default: x}}, not: {required: [a]}",
			`breaking: v1 f.a: default added, which a constraint on an enclosing value may reject: (none) -> "x" [default]`,
		},
		{integer + "minimum: 0", integer + "minimum: 0, exclusiveMinimum: true", "breaking: v1 f: minimum raised: 0 -> 0 (exclusive) [minimum]"},
		{integer + "multipleOf: 2", integer + "multipleOf: 4", "breaking: v1 f: multipleOf changed: 2 -> 4 [multipleOf]"},
		{strList + "maxItems: 3", strList + "maxItems: 2", "breaking: v1 f: maxItems lowered: 3 -> 2 [maxItems]"},
		{strList + "minItems: 1", strList + "minItems: 2", "breaking: v1 f: minItems raised: 1 -> 2 [minItems]"},
		{hasAB, hasAB + "maxProperties: 1", "breaking: v1 f: maxProperties added: (none) -> 1 [maxProperties]"},
		{hasAB, hasAB + "minProperties: 1", "breaking: v1 f: minProperties added: (none) -> 1 [minProperties]"},
		{str, str + "pattern: a", "breaking: v1 f: pattern added: (none) -> a [pattern]"},
		{str + "pattern: '^[a-z0-9]+$'", str + "pattern: '^[a-z]+$'", `breaking: v1 f: pattern no longer matches "0": ^[a-z0-9]+$ -> ^[a-z]+$ [pattern]`},
		{str, str + "pattern: '('", "breaking: v1 f: pattern is not valid: error parsing regexp: missing closing ): `(`: (none) -> ( [pattern]"},
		{str, str + `pattern: "a\nb"`, `breaking: v1 f: pattern added: (none) -> a\nb [pattern]`},
		{str, str + "format: ipv4", "breaking: v1 f: format added: (none) -> ipv4 [format]"},
		{integer + "format: int64", integer + "format: int32", "breaking: v1 f: format changed: int64 -> int32 [format]"},
		{str + "nullable: true", str, "breaking: v1 f: null is no longer kept: nullable -> not nullable [nullable]"},
		{strList, strList + listType + "set", "breaking: v1 f: list type changed, so duplicates are rejected: atomic -> set [list-type]"},
		{keyed + byKeys + "[a, b]", keyed + byKeys + "[a]", "breaking: v1 f: list type changed, so duplicates are rejected: map by a, b -> map by a [list-type]"},
		{keyed + byKeys + "[a]", keyed, "warning: v1 f: list type changed, so server-side apply merges it differently: map by a -> atomic [list-type]"},
		{hasA, hasA + "x-kubernetes-map-type: atomic", "warning: v1 f: map type changed, so server-side apply merges it differently: granular -> atomic [map-type]"},
		{hasA, hasA + "x-kubernetes-embedded-resource: true", "breaking: v1 f: must now be a resource, with apiVersion and kind: false -> true [embedded-resource]"},
		{hasAB + "oneOf: [{required: [a]}]", hasAB + "oneOf: [{required: [a]}, {required: [b]}]", "breaking: v1 f: oneOf changed: {required: [a]} -> {required: [a]}, {required: [b]} [oneOf]"},
		{hasA, hasA + "allOf: [{required: [a]}]", "breaking: v1 f: allOf added: (none) -> {required: [a]} [allOf]"},
		{str, str + celRules("self != 'a'\n  && self != 'b'"), "breaking: v1 f: CEL rule added: (none) -> self != 'a' && self != 'b' [cel-rule]"},
		{integer + celRules("self > 1"), integer + celRules("self > 2"), "breaking: v1 f: CEL rule changed: self > 1 -> self > 2 [cel-rule]"},
		{hasA, hasAB + celRules("has(self.b)"), "breaking: v1 f: CEL rule added: (none) -> has(self.b) [cel-rule]"},
		{
			integer + celRules("self > 1 && self >= oldSelf"), integer + celRules("self > 1"),
			"breaking: v1 f: CEL rule changed: self > 1 && self >= oldSelf -> self > 1 [cel-rule]",
		},
	} {
		if diff := cmp.Diff(c[2], lines(Compare(withField(t, c[0]), withField(t, c[1])))); diff != "" {
			t.Errorf("{%s} to {%s}:\n%s", c[0], c[1], diff)
		}
	}
}
