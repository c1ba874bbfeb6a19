package upstream

import (
	"errors"
	"fmt"
	"io"
	"net"
)

// ErrDown matches the failure of a host that gave no answer, or a 5xx.
var ErrDown = errors.New("the upstream is down")

// Is matches ErrDown.
func (e *requestError) Is(target error) bool {
	if target != ErrDown || errors.Is(e.cause, ErrPrivate) {
		return false
	}
	_, unreachable := errors.AsType[net.Error](e.cause)
	return unreachable || errors.Is(e.cause, io.EOF) || errors.Is(e.cause, io.ErrUnexpectedEOF)
}

// ExplainDown adds what the user can do to an error that matches [ErrDown]. It
// returns any other as it is.
func ExplainDown(err error) error {
	if !errors.Is(err, ErrDown) {
		return err
	}
	return fmt.Errorf("%w; the upstream is down or out of reach: try again later, "+
		"name a mirror under upstreams: in kreg.yaml, or bring a copy with `kreg import`", err)
}
