// Package progress shows transfers: as bars on a terminal, and as one plain
// line each anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

// Display is a set of transfers. A nil Display shows nothing.
type Display struct {
	bars *mpb.Progress // nil unless out is a terminal

	mu  sync.Mutex
	out io.Writer
}

// New returns a display that writes to out.
func New(out io.Writer) *Display {
	d := &Display{out: out}
	if showsBars(out) {
		d.bars = mpb.New(mpb.WithOutput(out), mpb.WithWidth(30))
	}
	return d
}

func showsBars(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Close ends the display. Call it before writing anything else to its output.
func (d *Display) Close() {
	if d != nil && d.bars != nil {
		d.bars.Shutdown()
	}
}

// Transfer is one item of a display. It is safe for concurrent use.
type Transfer struct {
	display *Display
	name    string
	bar     *mpb.Bar
	bytes   atomic.Int64
}

// Start adds a transfer of total bytes, or 0 when that is not known yet.
func (d *Display) Start(name string, total int64) *Transfer {
	t := &Transfer{display: d, name: name}
	if d != nil && d.bars != nil {
		// A bar that is made with a total ignores later ones.
		t.bar = d.bars.AddBar(0,
			mpb.PrependDecorators(decor.Name(name, decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.CountersKiloByte("% .1f / % .1f")))
		t.SetTotal(total)
	}
	return t
}

// SetTotal changes the number of bytes expected.
func (t *Transfer) SetTotal(total int64) {
	if t.bar != nil {
		t.bar.SetTotal(total, false)
	}
}

// Add counts n more bytes.
func (t *Transfer) Add(n int64) {
	t.bytes.Add(n)
	if t.bar != nil {
		t.bar.IncrInt64(n)
	}
}

// Write counts p, so that a transfer can be the target of an io.TeeReader.
func (t *Transfer) Write(p []byte) (int, error) {
	t.Add(int64(len(p)))
	return len(p), nil
}

// Done ends the transfer. The caller reports err; the display only drops
// the bar of a transfer that failed, or that had nothing to send.
func (t *Transfer) Done(err error) {
	sent := t.bytes.Load()
	switch {
	case t.bar != nil && (err != nil || sent == 0):
		t.bar.Abort(true)
		t.bar.Wait()
	case t.bar != nil:
		t.bar.SetTotal(-1, true)
		t.bar.Wait()
	case t.display != nil && err == nil:
		t.display.mu.Lock()
		defer t.display.mu.Unlock()
		if sent > 0 {
			fmt.Fprintf(t.display.out, "%s: %s transferred\n", t.name, brief.Size(sent))
		} else {
			fmt.Fprintf(t.display.out, "%s: nothing to transfer\n", t.name)
		}
	}
}
