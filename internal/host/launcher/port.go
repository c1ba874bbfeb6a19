package launcher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/kreg-dev/kreg/internal/api/client"
)

func (d *Daemon) answers(ctx context.Context) bool {
	return Ping(ctx, d.Client()) == nil
}

// Ping returns nil when a kreg is at the client's address. It does not wait long
// for a listener that is something else.
func Ping(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	status, err := c.Status(ctx)
	if err == nil && status.ID == "" {
		return fmt.Errorf("what answers at %s is not kreg", c.Address())
	}
	return err
}

// await returns when the registry answers, or with the error of died.
func await(ctx context.Context, c *client.Client, died func() error) error {
	deadline := time.Now().Add(startTimeout)
	for Ping(ctx, c) != nil {
		if err := errors.Join(ctx.Err(), died()); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the registry runs, but did not answer at %s within %s: check that no firewall is in between", c.Address(), startTimeout)
		}
		time.Sleep(15 * time.Millisecond)
	}
	return nil
}

// checkPort finds a busy port before anything is made for it.
func (d *Daemon) checkPort(listen string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(listen, strconv.Itoa(d.Home.Port)))
	if errors.Is(err, os.ErrPermission) {
		return nil // The engine may bind what the user may not.
	} else if err != nil {
		return d.portError(err)
	}
	return listener.Close()
}

func (d *Daemon) portError(cause error) error {
	return fmt.Errorf("port %d is not free (%w): stop what holds it, or choose another with --port or KREG_HOST_PORT", d.Home.Port, cause)
}
