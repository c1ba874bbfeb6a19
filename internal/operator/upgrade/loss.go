package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// contentOf returns what an object's author wrote: its spec, or a ConfigMap's data.
func contentOf(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, field)
	}
	return content
}

// firstLoss describes a value of before that after has lost or changed. A field
// that only after has is no loss, since a release may add defaults, and the
// fields that mayLose names may be gone.
func firstLoss(path string, before, after any, mayLose ...string) string {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(before)) {
				if loss := firstLoss(path+"."+key, before[key], after[key], mayLose...); loss != "" {
					return loss
				}
			}
			return ""
		}
	case []any:
		if after, ok := after.([]any); ok && len(after) == len(before) {
			for i := range before {
				if loss := firstLoss(fmt.Sprintf("%s[%d]", path, i), before[i], after[i], mayLose...); loss != "" {
					return loss
				}
			}
			return ""
		}
	}
	was, is := asJSON(before), asJSON(after)
	path = strings.TrimPrefix(path, ".")
	switch {
	case was == is, after == nil && slices.Contains(mayLose, path):
		return ""
	case path == "data" || strings.HasPrefix(path, "data."):
		return path + " changed" // It may be a Secret's.
	case after == nil:
		return fmt.Sprintf("%s was %s and is gone", path, was)
	default:
		return fmt.Sprintf("%s was %s and is now %s", path, was, is)
	}
}

// isEmpty reports whether value holds nothing but what an unfilled Go struct would.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return isEmpty(slices.Collect(maps.Values(value)))
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !isEmpty(item) })
	default:
		return value == nil || reflect.ValueOf(value).IsZero()
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}
