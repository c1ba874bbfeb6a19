package front

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// maxDocument bounds the JSON that the front reads of a request.
const maxDocument = 16 << 20

// readBody leaves the request a copy of what it returns.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDocument))
	SetBody(r, body)
	return body, err
}

// SetBody replaces the body that the engine will get.
func SetBody(r *http.Request, body []byte) {
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	r.TransferEncoding = nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// object is JSON of which the front changes a field or two, and keeps the rest as it is.
type object map[string]json.RawMessage

// field returns the zero value for a field that is absent or of another type.
func field[T any](o object, key string) (value T) {
	_ = json.Unmarshal(o[key], &value)
	return value
}

func encode[T string | []string | object | []object](value T) []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // These types always encode.
	return bytes.TrimSpace(encoded.Bytes())
}
