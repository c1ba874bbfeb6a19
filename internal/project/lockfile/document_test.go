package lockfile

import (
	"reflect"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
)

// A field that is added to api.Item must find its way into the file and back.
func TestEveryFieldOfAnItemHasAnEntry(t *testing.T) {
	var item api.Item
	fields := reflect.ValueOf(&item).Elem()
	for i := range fields.NumField() {
		switch field := fields.Field(i); field.Kind() {
		case reflect.String:
			field.SetString(fields.Type().Field(i).Name)
		case reflect.Bool:
			field.SetBool(true)
		default:
			field.SetInt(int64(i))
		}
	}
	asFile := reflect.ValueOf(newFileEntry(item).item())
	asRef := reflect.ValueOf(newGitEntry(item).item())
	for i := range fields.NumField() {
		name := fields.Type().Field(i).Name
		want := fields.Field(i)
		if name != "Kind" && !want.Equal(asFile.Field(i)) && !want.Equal(asRef.Field(i)) {
			t.Errorf("%s is lost in kreg.lock", name)
		}
	}
}
