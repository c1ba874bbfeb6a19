package gitremote

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/kreg-dev/kreg/internal/upstream/git"
	"github.com/kreg-dev/kreg/internal/upstream/git/pktline"
)

// maxCommandSize is room to want 300,000 refs.
const maxCommandSize = 16 << 20

var errUnpinnable = errors.New("it is a git fetch that kreg cannot pin")

// command is a client's POST, in either version of the protocol.
type command struct {
	version2 bool

	listRefs bool
	prefixes []string

	wants []string
	// shallows are the commits whose parents the client lacks.
	shallows []string
	depth    int
	// deepen says that the client set a depth, and expects to hear where history ends.
	deepen     bool
	includeTag bool
	sideBand   bool
	// negotiating says that the client told what it has, and done that it has no more to tell.
	negotiating bool
	done        bool
}

func parseCommand(body []byte, encoding string) (command, error) {
	var source io.Reader = bytes.NewReader(body)
	if encoding == "gzip" {
		unzipped, err := gzip.NewReader(source)
		if err != nil {
			return command{}, err
		}
		source = io.LimitReader(unzipped, maxCommandSize)
	}
	cmd := command{depth: git.FullDepth}
	packets := pktline.NewReader(source)
	for packets.More() {
		line, err := packets.Line()
		if err != nil {
			return command{}, fmt.Errorf("reading git's request: %w", err)
		}
		if err := cmd.add(line); err != nil {
			return command{}, err
		}
	}
	return cmd, nil
}

func (c *command) add(line string) error {
	keyword, value, _ := strings.Cut(line, " ")
	switch keyword {
	case "command=ls-refs":
		c.listRefs = true
	case "command=fetch":
		c.version2 = true
		c.sideBand = true
	case "ref-prefix":
		c.prefixes = append(c.prefixes, value)
	case "want":
		return c.addWant(value)
	case "shallow":
		c.shallows = append(c.shallows, value)
	case "deepen":
		return c.setDepth(value)
	case "deepen-relative", "deepen-since", "deepen-not", "filter":
		return fmt.Errorf("%w: it uses %s", errUnpinnable, keyword)
	case "object-format=sha256":
		return fmt.Errorf("%w: its objects are SHA-256", errUnpinnable)
	case "include-tag":
		c.includeTag = true
	case "side-band-64k":
		c.sideBand = true
	case "have":
		c.negotiating = true
	case "done":
		c.done = true
	}
	return nil
}

// addWant also takes the capabilities that version 0 puts after the first want.
func (c *command) addWant(value string) error {
	id, capabilities, _ := strings.Cut(value, " ")
	if !git.IsID(id) {
		return fmt.Errorf("%w: it wants no SHA-1 object", errUnpinnable)
	}
	c.wants = append(c.wants, strings.ToLower(id))
	for capability := range strings.FieldsSeq(capabilities) {
		if err := c.add(capability); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) setDepth(value string) error {
	depth, err := strconv.Atoi(value)
	if err != nil || depth < 0 {
		return fmt.Errorf("%.20q is not a depth", value)
	}
	c.deepen = depth > 0
	// git fetch --unshallow asks for the largest depth.
	if c.deepen && depth < math.MaxInt32 {
		c.depth = depth
	}
	return nil
}

func writeCapabilities(w *pktline.Writer) {
	for _, line := range []string{"version 2", "agent=kreg", "ls-refs", "fetch=shallow", "object-format=sha1"} {
		w.Line(line)
	}
	w.Flush()
}

// writeAdvertisement lists refs in version 0 of the protocol.
func writeAdvertisement(w *pktline.Writer, refs []git.Ref) {
	w.Line("# service=" + git.Service)
	w.Flush()
	capabilities := "\x00multi_ack_detailed side-band-64k ofs-delta shallow no-progress include-tag " +
		"allow-tip-sha1-in-want allow-reachable-sha1-in-want agent=kreg"
	if len(refs) == 0 {
		refs = []git.Ref{{Name: "capabilities^{}", Commit: plumbing.ZeroHash.String()}}
	}
	if refs[0].Target != "" {
		capabilities += " symref=" + refs[0].Name + ":" + refs[0].Target
	}
	for _, ref := range refs {
		w.Line(ref.ID(), ref.Name+capabilities)
		capabilities = ""
		if ref.Tag != "" {
			w.Line(ref.Commit, ref.Name+"^{}")
		}
	}
	w.Flush()
}

// extent is the history that a fetch gets.
type extent struct {
	// boundary is the commits that come without their parents, and inner the rest.
	boundary, inner []string
}

func writeShallows(w *pktline.Writer, cmd command, history extent) {
	for _, commit := range history.boundary {
		w.Line("shallow", commit)
	}
	for _, commit := range cmd.shallows {
		if slices.Contains(history.inner, commit) {
			w.Line("unshallow", commit)
		}
	}
}

func writeResultVersion2(w *pktline.Writer, cmd command, history extent, pack io.Reader) error {
	if !cmd.done {
		w.Line("acknowledgments")
		w.Line("ready")
		w.Delimiter()
	}
	if cmd.deepen {
		w.Line("shallow-info")
		writeShallows(w, cmd, history)
		w.Delimiter()
	}
	w.Line("packfile")
	return w.Band(pack)
}

func writeResultVersion0(w *pktline.Writer, cmd command, history extent, pack io.Reader) error {
	if cmd.deepen {
		writeShallows(w, cmd, history)
		w.Flush()
	}
	if cmd.negotiating || cmd.done {
		w.Line("NAK")
	}
	if !cmd.done {
		return nil
	}
	if cmd.sideBand {
		return w.Band(pack)
	}
	return w.Raw(pack)
}
