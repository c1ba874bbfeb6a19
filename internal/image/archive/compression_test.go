package archive

import (
	"bytes"
	"encoding/hex"
	"io"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// The other compressions are tested on every layout. Go cannot write this one.
func TestDecompressBzip2(t *testing.T) {
	// printf layer | bzip2
	layer := expect.Must(hex.DecodeString("425a68393141592653597b8da37d000001018022041020200030cd00c1a500e2ee48a70a120f71b46fa0"))
	if got := expect.Must(io.ReadAll(expect.Must(Decompress(bytes.NewReader(layer))))); string(got) != "layer" {
		t.Errorf("got %q", got)
	}
}
