package fetch

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kreg-dev/kreg/internal/api"
)

// DefaultType is the Content-Type of an item that has none.
const DefaultType = "application/octet-stream"

// Describe returns item with what the answer's header says of it, and without the Digest, Size and Text of before.
func (r *Response) Describe(item api.Item) api.Item {
	item.Digest = ""
	item.Size = 0
	item.Text = ""
	item.From = r.From
	item.Private = item.Private || r.Private
	item.ContentType = unless(r.Header.Get("Content-Type"), DefaultType)
	item.Encoding = unless(r.Header.Get("Content-Encoding"), "identity")
	return item
}

func unless(value, usual string) string {
	if value == usual {
		return ""
	}
	return value
}

// Text returns an item's whole body if that belongs in kreg.lock, and otherwise "".
func Text(item api.Item, body []byte) string {
	if item.Kind != api.KindFile || item.Private || len(body) > api.MaxTextSize || !utf8.Valid(body) {
		return ""
	}
	text := string(body)
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
	if strings.ContainsFunc(text, isBinary) {
		return ""
	}
	return text
}
