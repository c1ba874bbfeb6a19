package crd

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// A generator draws schemas, edits and values from so small a world that
// values often land on the edge of a constraint.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// maybe returns one of the choices, or nil.
func maybe[T any](g generator, choices ...T) *T {
	if g.IntN(len(choices)+1) == 0 {
		return nil
	}
	return new(pick(g, choices...))
}

func (g generator) name() string { return pick(g, "a", "b", "c") }

func (g generator) schema(depth int) schema {
	types := []string{"string", "integer", "number", intOrString, anyType, "array", "map", "object", "object", "object"}
	if depth == 0 {
		types = types[:5]
	}
	var s schema
	switch typ := pick(g, types...); typ {
	case intOrString:
		s.XIntOrString = true
	case anyType:
		s.XPreserveUnknownFields = new(true)
	case "array":
		s.Type, s.Items = typ, &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(g.schema(depth - 1))}
	case "map":
		s.Type, s.AdditionalProperties = "object", &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(g.schema(depth - 1))}
	case "object":
		s.Type, s.Properties = typ, map[string]schema{g.name(): g.schema(depth - 1), g.name(): g.schema(depth - 1)}
	default:
		s.Type = typ
	}
	for range g.IntN(3) {
		g.editKeyword(&s)
	}
	return s
}

// edit changes one keyword somewhere in s, or replaces a part of it.
func (g generator) edit(s *schema) {
	switch descend := g.IntN(2) == 0; {
	case descend && len(s.Properties) > 0:
		name := pick(g, slices.Sorted(maps.Keys(s.Properties))...)
		field := s.Properties[name]
		g.edit(&field)
		s.Properties[name] = field
	case descend && s.Items != nil:
		g.edit(s.Items.Schema)
	case descend && s.AdditionalProperties != nil:
		g.edit(s.AdditionalProperties.Schema)
	case g.IntN(8) == 0:
		*s = g.schema(1)
	default:
		g.editKeyword(s)
	}
}

func (g generator) editKeyword(s *schema) {
	size := maybe[int64](g, 0, 1, 2)
	edits := []func(){func() { s.Nullable = !s.Nullable }}
	if typ := typeOf(s); typ != "object" && typ != "array" && typ != anyType {
		edits = append(edits,
			func() { s.Default = pick(g, nil, g.json(s)) },
			func() { s.Enum = []apiextensionsv1.JSON{*g.json(s), *g.json(s), *g.json(s)}[:g.IntN(4)] },
		)
	}
	switch typeOf(s) {
	case "string", intOrString:
		edits = append(edits,
			func() { s.MinLength = size },
			func() { s.MaxLength = size },
			func() { s.Pattern = pick(g, "", "^a", "^a*$", "^[ab]*$", "b$", "^.?$") },
			func() { s.Format = pick(g, "", "ipv4", "password", "colour") },
		)
	case "integer", "number":
		edits = append(edits,
			func() { s.Minimum, s.ExclusiveMinimum = maybe(g, -1.0, 0, 1), g.IntN(2) == 0 },
			func() { s.Maximum, s.ExclusiveMaximum = maybe(g, 0.0, 1, 2), g.IntN(2) == 0 },
			func() { s.MultipleOf = maybe(g, 1.0, 2, 4) },
			func() { s.Format = pick(g, "", "int32", "int64") },
			func() { s.Type = pick(g, "integer", "number") },
		)
	case "array":
		edits = append(edits,
			func() { s.MinItems = size },
			func() { s.MaxItems = size },
			func() { s.XListType = maybe(g, "atomic", "set") },
			func() { s.XPreserveUnknownFields = maybe(g, true) },
		)
	case "object":
		edits = append(edits, func() { s.MinProperties = size }, func() { s.MaxProperties = size })
		if s.AdditionalProperties == nil {
			edits = append(edits, g.fieldEdits(s)...)
		}
	}
	pick(g, edits...)()
}

func (g generator) fieldEdits(s *schema) []func() {
	branches := []schema{{Required: []string{g.name()}}, {Required: []string{g.name(), g.name()}}, {MaxProperties: new(int64(1))}}
	g.Shuffle(len(branches), func(i, j int) { branches[i], branches[j] = branches[j], branches[i] })
	branches = branches[:g.IntN(3)]
	addField := func() string {
		name := g.name()
		if _, ok := s.Properties[name]; !ok {
			s.Properties[name] = g.schema(0)
		}
		return name
	}
	return []func(){
		func() { addField() },
		func() { s.XValidations = nil; delete(s.Properties, g.name()) },
		func() { s.Required = []string{addField(), g.name()}[:g.IntN(3)] },
		func() { s.XPreserveUnknownFields = maybe(g, true) },
		func() { s.AllOf = branches },
		func() { s.AnyOf = branches },
		func() { s.OneOf = append(s.OneOf, branches...) },
		func() { s.Not = maybe(g, schema{Required: []string{g.name()}}, schema{Required: []string{"a", "b"}}) },
		func() {
			has := func() string { return pick(g, "", "!") + "has(self." + addField() + ")" }
			text := pick(g, has(), has()+" || "+has(), "!("+has()+" && "+has()+")")
			if len(s.XValidations) > 0 {
				text = pick(g, s.XValidations[0].Rule+pick(g, " || ", " && ")+text, text+" ? ("+s.XValidations[0].Rule+") : true", text)
			}
			s.XValidations = []rule{{Rule: text}}
		},
	}
}

func (g generator) json(s *schema) *apiextensionsv1.JSON {
	raw, _ := json.Marshal(g.value(&schema{Type: s.Type, XIntOrString: s.XIntOrString}))
	return &apiextensionsv1.JSON{Raw: raw}
}

// value returns a value of the right shape, which may break a constraint.
func (g generator) value(s *schema) any {
	if s.Nullable && g.IntN(4) == 0 {
		return nil
	}
	switch typeOf(s) {
	case "string":
		return pick(g, "", "a", "b", "aa", "ab", "abc", "1.2.3.4")
	case "integer":
		return pick[int64](g, -2, -1, 0, 1, 2, 3, 4, 1<<40)
	case "number":
		return pick[any](g, -0.5, 0.5, 1.5, int64(0), int64(1), int64(2))
	case intOrString:
		return g.value(&schema{Type: pick(g, "string", "integer")})
	case anyType:
		return pick[any](g, "a", int64(1), []any{"a", "a"}, map[string]any{g.name(): map[string]any{"a": "a"}})
	case "array":
		items := []any{}
		for range g.IntN(4) {
			items = append(items, g.value(itemsOf(s)))
		}
		return items
	}
	fields := map[string]any{}
	for _, name := range []string{"a", "b", "c", "z"} {
		field, named := s.Properties[name]
		switch {
		case g.IntN(3) == 0:
		case named:
			fields[name] = g.value(&field)
		case s.AdditionalProperties != nil:
			fields[name] = g.value(s.AdditionalProperties.Schema)
		case preserves(s):
			fields[name] = g.value(anything())
		}
	}
	return fields
}
