package gomodule

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
)

// tileHeight is the only height that the go command asks for.
const tileHeight = 8

// serveStoredTile answers for a tile of the checksum database from a stored one that is at least as wide,
// and reports whether it did. The width that go asks for depends on which of its concurrent lookups ends
// first, so a replay may ask for one that was never recorded. A tile only grows at its end.
func serveStoredTile(w http.ResponseWriter, r *gateway.Request, item api.Item) bool {
	at := strings.LastIndex(item.Name, "/tile/")
	if at < 0 {
		return false
	}
	database, path := item.Name[:at+1], item.Name[at+1:]
	tile, err := tlog.ParseTilePath(path)
	isOfHashes := err == nil && tile.H == tileHeight && tile.L >= 0
	if !isOfHashes {
		return false
	}
	hashes := make([]byte, tile.W*tlog.HashSize)
	for ; tile.W <= 1<<tileHeight; tile.W++ {
		item.Name = database + tile.Path()
		if readStart(r, item, hashes) == nil {
			http.ServeContent(w, r.Request, "", time.Time{}, bytes.NewReader(hashes))
			return true
		}
	}
	return false
}

// readStart fills start from a stored file, which it records only if that succeeds.
func readStart(r *gateway.Request, item api.Item, start []byte) error {
	file, err := r.OpenFile(gateway.Want{Item: item, Unrecorded: true})
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.ReadFull(file, start); err != nil {
		return err
	}
	r.Record(file.Item, file.Source)
	return nil
}
