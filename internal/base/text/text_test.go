package text

import "testing"

func TestDecode(t *testing.T) {
	for name, tc := range map[string]struct{ data, want string }{
		"empty":            {"", ""},
		"one byte":         {"a", "a"},
		"UTF-8":            {"é\r\n", "é\r\n"},
		"UTF-8 with a BOM": {"\ufeffé\r\n", "é\r\n"},
		"only a BOM":       {"\ufeff", ""},
		"UTF-16LE":         {"\xff\xfea\x00\xe9\x00", "aé"},
		"UTF-16BE":         {"\xfe\xff\x00a\x00\xe9", "aé"},
		"UTF-16 cut short": {"\xff\xfea\x00b", "a\ufffd"},
		"not text":         {"\x30\x82\xe9", "\x30\x82\xe9"},
	} {
		if got := string(Decode([]byte(tc.data))); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
