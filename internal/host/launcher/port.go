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

// Ping returns nil when a kreg is at the client's address. It does not wait long
// for a listener that is something else.
func Ping(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if status.ID == "" {
		return fmt.Errorf("what answers at %s is not kreg", c.Address())
	}
	return nil
}

func (d *Daemon) answers(ctx context.Context) bool {
	return Ping(ctx, d.Client()) == nil
}

// healthy reports whether a registry that runs also works. A container whose
// mounted data directory has been deleted does not, and needs a restart.
func (d *Daemon) healthy(ctx context.Context) bool {
	c := d.Client()
	var pingErr error
	err := poll(ctx, healthTimeout, func() bool {
		pingErr = Ping(ctx, c)
		return pingErr == nil
	})
	if errors.Is(err, errTimeout) {
		d.Log.Warnf("restarting the registry, which runs but does not work: %v", pingErr)
		return false
	}
	return true
}

// await returns when the registry answers, or with the error of died.
func await(ctx context.Context, c *client.Client, died func() error) error {
	var pingErr, diedErr error
	err := poll(ctx, startTimeout, func() bool {
		pingErr = Ping(ctx, c)
		if pingErr == nil {
			return true
		}
		diedErr = died()
		return diedErr != nil
	})
	if errors.Is(err, errTimeout) {
		return fmt.Errorf("the registry runs, but did not answer within %s (%w): check that no firewall is in between",
			startTimeout, pingErr)
	}
	return errors.Join(err, diedErr)
}

var errTimeout = errors.New("timed out")

// poll returns nil once done reports true, and errTimeout if that takes too long.
func poll(ctx context.Context, timeout time.Duration, done func() bool) error {
	deadline := time.Now().Add(timeout)
	for !done() {
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errTimeout
		}
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// listening reports whether any program of this machine has the port.
func (d *Daemon) listening(ctx context.Context) bool {
	dialer := net.Dialer{Timeout: pingTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(d.Home.Port)))
	if err != nil {
		return false
	}
	conn.Close()
	return true
}

// checkPort finds a busy port before anything is made for it.
func (d *Daemon) checkPort(listen string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(listen, strconv.Itoa(d.Home.Port)))
	if errors.Is(err, os.ErrPermission) {
		return nil // The engine may bind what the user may not.
	}
	if err != nil {
		return d.portError(err)
	}
	return listener.Close()
}

func (d *Daemon) portError(cause error) error {
	return fmt.Errorf("port %d is not free (%w): stop what holds it, or choose another with --port or KREG_HOST_PORT",
		d.Home.Port, cause)
}
