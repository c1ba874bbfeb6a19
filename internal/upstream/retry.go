package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

// retry repeats attempt while its error may pass. A server that asks for a long
// wait is not asked again, so that the caller can fall back on what it has.
func (e *endpoint) retry(ctx context.Context, attempt func() error) error {
	backoff := e.timeout / 200
	for n := 1; ; n++ {
		err := attempt()
		if err == nil || n == maxAttempts || ctx.Err() != nil || !transient(err) {
			return err
		}
		wait := backoff + rand.N(backoff/2+1)
		if status, ok := errors.AsType[*StatusError](err); ok {
			wait = max(wait, status.RetryAfter)
		}
		if wait > e.timeout/4 {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
		backoff *= 4
	}
}

func transient(err error) bool {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status == http.StatusRequestTimeout ||
			e.Status == http.StatusTooManyRequests && !e.quotaSpent ||
			e.Status >= 500 && e.Status != http.StatusNotImplemented
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return !e.IsNotFound
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, tooLarge := errors.AsType[tooLargeError](err)
	return !badCertificate && !tooLarge && !errors.Is(err, ErrPrivate) && !errors.Is(err, ErrDenied) &&
		!errors.Is(err, errRedirects) && !errors.Is(err, http.ErrSchemeMismatch)
}
