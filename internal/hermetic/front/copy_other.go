//go:build !linux

package front

import (
	"io"
	"net"
)

// copyConn copies until src ends.
func copyConn(dst, src net.Conn) error {
	_, err := io.Copy(dst, src)
	return err
}
