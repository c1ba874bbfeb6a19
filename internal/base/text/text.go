// Package text turns the bytes of a saved file into text.
package text

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 with no byte order mark. The mark says whether
// data is UTF-8 or UTF-16. Data without one is returned as it is, valid or not,
// and line ends are left alone.
func Decode(data []byte) []byte {
	// There is no error: the UTF-16 decoder puts U+FFFD for what it cannot read.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded
}
