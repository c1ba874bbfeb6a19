package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/kreg-dev/kreg/internal/upstream/transport"
)

const (
	// retryWindow is how long after a request's start it may still be repeated.
	retryWindow = 5 * time.Minute
	// parentRetryWindow is short, since the upstream can be asked instead.
	parentRetryWindow = 2 * time.Second
)

// do repeats a request while its failure may pass. accept is part of each
// attempt: it checks the response, and reads as much of it as is due within the
// time-out. The caller closes the body.
func (e *endpoint) do(
	ctx context.Context, r request, timeout time.Duration, accept func(*http.Response) error,
) (*http.Response, error) {
	started := time.Now()
	policy := newRetryPolicy(r.once)
	attempt := func() (*http.Response, error) {
		resp, err := e.attempt(ctx, r, policy.attemptTimeout(timeout), accept)
		policy.err = err
		return resp, err
	}
	resp, err := backoff.Retry(ctx, attempt,
		backoff.WithBackOff(policy), backoff.WithMaxElapsedTime(e.retryWindow), backoff.WithNotify(e.warnOfWait))
	if err == nil {
		e.outages.succeeded(e.base.Host, resp.Request.URL.Host)
		return resp, nil
	}
	if ctx.Err() == nil && policy.foundOutage() {
		e.outages.failed(policy.err, started)
	}
	// Unlike the error of a context that ended, this one names the request.
	return nil, policy.err
}

func (e *endpoint) attempt(
	ctx context.Context, r request, timeout time.Duration, accept func(*http.Response) error,
) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	// Not a deadline, since the body of a blob outlives the attempt.
	timer := time.AfterFunc(timeout, func() { cancel(transport.SilenceError{Waited: timeout}) })
	defer timer.Stop()
	resp, err := e.send(ctx, r)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	resp.Body = cancelOnClose{resp.Body, cancel}
	if err := accept(resp); err != nil {
		_ = resp.Body.Close()
		return nil, failedRequest(r.method, resp.Request.URL, err)
	}
	return resp, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel(nil)
	return c.ReadCloser.Close()
}

// warnOfWait tells the user why nothing seems to happen.
func (e *endpoint) warnOfWait(err error, wait time.Duration) {
	switch {
	case errors.Is(err, ErrRateLimited):
		e.warnf("%s limits the rate of requests; waiting, for up to %s: %v", failedHost(err), e.retryWindow, err)
	case isTimeout(err):
		e.warnf("still waiting for %s: %v", failedHost(err), err)
	case wait >= time.Second:
		e.warnf("waiting to ask %s again: %v", failedHost(err), err)
	}
}

func (e *endpoint) warnf(format string, args ...any) {
	e.warnings.Do(func() { e.log.Warnf(format, args...) })
}

// retryPolicy is the backoff.BackOff of one request.
type retryPolicy struct {
	// err is the last attempt's.
	err  error
	once bool

	failures, silences, throttles int
	afterFailure, afterThrottle   backoff.ExponentialBackOff
}

func newRetryPolicy(once bool) *retryPolicy {
	return &retryPolicy{
		once: once,
		afterFailure: backoff.ExponentialBackOff{
			InitialInterval: 100 * time.Millisecond, Multiplier: 4, MaxInterval: 400 * time.Millisecond,
			RandomizationFactor: 0.25,
		},
		afterThrottle: backoff.ExponentialBackOff{
			InitialInterval: time.Second, Multiplier: 2, MaxInterval: 20 * time.Second,
			RandomizationFactor: 0.5,
		},
	}
}

// Reset has nothing to do, since a policy is used once.
func (*retryPolicy) Reset() {}

// NextBackOff returns the wait before the next attempt, or backoff.Stop.
func (p *retryPolicy) NextBackOff() time.Duration {
	if p.once || isPermanent(p.err) {
		return backoff.Stop
	}
	var retryAfter time.Duration
	if status, ok := errors.AsType[*StatusError](p.err); ok {
		retryAfter = status.RetryAfter
	}
	if errors.Is(p.err, ErrRateLimited) {
		p.throttles++
		return max(p.afterThrottle.NextBackOff(), retryAfter)
	}
	p.failures++
	if _, silent := errors.AsType[transport.SilenceError](p.err); silent {
		p.silences++
	}
	if p.silences >= 2 || p.failures >= maxAttempts(p.err) {
		return backoff.Stop
	}
	return max(p.afterFailure.NextBackOff(), retryAfter)
}

// attemptTimeout shares a time-out between two attempts. The first is the
// shorter, since a dead connection is more common than a slow host.
func (p *retryPolicy) attemptTimeout(total time.Duration) time.Duration {
	first := total / 3
	if p.silences == 0 {
		return first
	}
	return total - first
}

// foundOutage reports whether the request spent its wait in vain, as the next
// one would.
func (p *retryPolicy) foundOutage() bool {
	if p.once || isPermanent(p.err) {
		return false
	}
	return isTimeout(p.err) || (errors.Is(p.err, ErrRateLimited) && p.throttles > 1)
}

// maxAttempts is never less than containerd's, but for time-outs.
func maxAttempts(err error) int {
	dropped := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if dropped || hasStatus(err, http.StatusRequestTimeout) {
		return 5
	}
	return 3
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// isPermanent reports whether asking again would fail in the same way.
func isPermanent(err error) bool {
	for _, permanent := range []error{
		errSkipped, errRedirects, errNoTokenService, ErrPrivate, ErrDenied, ErrDigest, http.ErrSchemeMismatch,
	} {
		if errors.Is(err, permanent) {
			return true
		}
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		return !status.mayPass()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, tooLarge := errors.AsType[tooLargeError](err)
	return badCertificate || tooLarge
}

func (e *StatusError) mayPass() bool {
	switch e.Status {
	case http.StatusRequestTimeout:
		return true
	case http.StatusTooManyRequests:
		return !e.quotaSpent // Docker Hub's quota takes hours to return.
	case http.StatusNotImplemented:
		return false
	}
	return e.Status >= http.StatusInternalServerError
}
