// Package jsonlist encodes a long list without holding its text in memory.
package jsonlist

import (
	"bufio"
	"encoding/json"
	"io"
	"iter"
)

// Write encodes values as a JSON array.
func Write[T any](w io.Writer, values iter.Seq[T]) error {
	out := bufio.NewWriterSize(w, 32<<10) // It keeps the first failure for Flush.
	encoder := json.NewEncoder(out)
	_ = out.WriteByte('[')
	separator := ""
	for value := range values {
		_, _ = out.WriteString(separator)
		separator = ","
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	_ = out.WriteByte(']')
	return out.Flush()
}
