package project

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/base/yamlfile"
)

type schema struct {
	Ref                  string `json:"$ref"`
	AllOf                []schema
	Type                 json.RawMessage
	Enum                 []json.RawMessage
	Description          string
	Properties           map[string]schema
	AdditionalProperties json.RawMessage
	Items                *schema
	Definitions          map[string]schema
}

// The schema and the manual must have exactly the keys that kreg reads.
func TestSchemaAndManualMatchTheTypes(t *testing.T) {
	data, err := os.ReadFile("../../kreg.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/kreg-yaml.md")
	if err != nil {
		t.Fatal(err)
	}
	var root schema
	if err := json.Unmarshal(data, &root); err != nil {
		t.Fatal(err)
	}
	var check func(at string, s schema, goType reflect.Type)
	check = func(at string, s schema, goType reflect.Type) {
		if len(s.AllOf) == 1 {
			s = s.AllOf[0]
		}
		if s.Ref != "" {
			s = root.Definitions[path.Base(s.Ref)]
		}
		if goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		want := map[reflect.Kind]string{reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array", reflect.String: "string", reflect.Int: "integer"}[goType.Kind()]
		if !strings.Contains(string(s.Type), `"`+want+`"`) && s.Enum == nil {
			t.Errorf("%s has the type %s, want %s", at, s.Type, want)
			return
		}
		switch goType.Kind() {
		case reflect.Slice:
			check(at+"[]", *s.Items, goType.Elem())
		case reflect.Map:
			var values schema
			if err := json.Unmarshal(s.AdditionalProperties, &values); err != nil {
				t.Fatalf("%s: %v", at, err)
			}
			check(at+".*", values, goType.Elem())
		case reflect.Struct:
			fields := yamlfile.Keys(goType)
			if got, want := slices.Sorted(maps.Keys(s.Properties)), slices.Sorted(maps.Keys(fields)); !slices.Equal(got, want) || string(s.AdditionalProperties) != "false" {
				t.Errorf("%s must allow just %q; it lists %q", at, want, got)
			}
			for key, field := range fields {
				if s.Properties[key].Description == "" || !strings.Contains(string(manual), key+"`") {
					t.Errorf("%s.%s is not described in both the schema and the manual", at, key)
				}
				check(at+"."+key, s.Properties[key], field.Type)
			}
		}
	}
	check("kreg.yaml", root, reflect.TypeFor[Config]())
}
