package upstream

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kreg-dev/kreg/internal/upstream/transport"
)

// What went wrong, for errors.Is. Any other error is a failure of the upstream
// or of the way there.
var (
	// ErrNotFound is a 404.
	ErrNotFound = errors.New("not found")
	// ErrDenied is a 401 or 403. Docker Hub and others also answer so for a
	// repository that does not exist.
	ErrDenied = errors.New("access denied")
	// ErrRateLimited is a 429 that waiting did not end.
	ErrRateLimited = errors.New("rate limited")
	// ErrDigest means that content is not what its digest says.
	ErrDigest = errors.New("content does not match its digest")
	// ErrSchema1 is a manifest in Docker's first format.
	ErrSchema1 = errors.New("the image has a Docker schema1 manifest, which containerd 2 cannot run; " +
		"push it again with a current tool")
	// ErrPrivate is the refusal to reach an unnamed upstream at a private address.
	ErrPrivate = transport.ErrPrivate
)

// StatusError is an answer that was not a success. It holds no secret.
type StatusError struct {
	Method string
	// URL is the last one in a chain of redirects, without its query.
	URL    string
	Status int
	// Detail is the server's own explanation, on one line and cut short.
	Detail string
	// RetryAfter is the wait that the server asked for, if any.
	RetryAfter time.Duration

	host       string
	quotaSpent bool
	advice     string
}

func (e *StatusError) Error() string {
	s := fmt.Sprintf("%s %s: %d %s", e.Method, e.URL, e.Status, http.StatusText(e.Status))
	if e.Detail != "" {
		s += ": " + e.Detail
	}
	if e.quotaSpent {
		s += "; the pull quota is used up"
	}
	if e.RetryAfter >= time.Second {
		s += fmt.Sprintf("; retry after %s", e.RetryAfter.Round(time.Second))
	}
	if e.advice != "" {
		s += "; " + e.advice
	}
	return s
}

// Is matches ErrNotFound, ErrDenied, ErrRateLimited and ErrDown.
func (e *StatusError) Is(target error) bool {
	switch e.Status {
	case http.StatusNotFound:
		return target == ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return target == ErrDenied
	case http.StatusTooManyRequests:
		return target == ErrRateLimited
	}
	return target == ErrDown && e.Status >= http.StatusInternalServerError
}

// hasStatus reports whether err is an answer with one of these statuses.
func hasStatus(err error, statuses ...int) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && slices.Contains(statuses, status.Status)
}

// statusError consumes a response. Servers echo requests, so the secrets that
// went into this one are struck from the server's words.
func statusError(resp *http.Response, secrets ...string) *StatusError {
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10))
	_, token, _ := strings.Cut(resp.Request.Header.Get("Authorization"), " ")
	detail := explanation(body)
	secrets = append(secrets, token, resp.Request.URL.RawQuery)
	for _, secret := range secrets {
		if secret != "" {
			detail = strings.ReplaceAll(detail, secret, "REDACTED")
		}
	}
	remaining, _, _ := strings.Cut(resp.Header.Get("Ratelimit-Remaining"), ";")
	return &StatusError{
		Method:     resp.Request.Method,
		URL:        redact(resp.Request.URL),
		Status:     resp.StatusCode,
		Detail:     oneLine(detail),
		RetryAfter: retryAfter(resp.Header.Get("Retry-After")),
		host:       resp.Request.URL.Host,
		quotaSpent: resp.StatusCode == http.StatusTooManyRequests && remaining == "0",
	}
}

// explanation reads a registry's error document or plain text. Markup is left
// out: it is a proxy's page, or a storage service quoting a signature.
func explanation(body []byte) string {
	var doc struct {
		Errors []struct{ Code, Message string }
	}
	if json.Unmarshal(body, &doc) == nil && len(doc.Errors) > 0 {
		return strings.Trim(doc.Errors[0].Code+": "+doc.Errors[0].Message, ": ")
	}
	text := strings.TrimSpace(string(body))
	if strings.HasPrefix(text, "<") {
		return ""
	}
	return text
}

func oneLine(s string) string {
	words := strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > 200 {
		return string(line[:200]) + "…"
	}
	return string(line)
}

// retryAfter reads seconds, a date, or a Go duration as ghcr.io writes it.
func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(value); err == nil {
		return max(time.Until(when), 0)
	}
	wait, _ := time.ParseDuration(value)
	return max(wait, 0)
}

// requestError is a request that got no usable answer. Unlike url.Error, it
// quotes no signed URL.
type requestError struct {
	method string
	url    *url.URL
	cause  error
}

func (e *requestError) Error() string {
	message := fmt.Sprintf("%s %s: %v", e.method, redact(e.url), e.cause)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](e.cause); ok {
		return message + "; if a private CA signed it, add that to caFiles: in kreg.yaml"
	}
	if errors.Is(e.cause, http.ErrSchemeMismatch) {
		return message + "; give the upstream a URL that starts with http://"
	}
	return message
}

func (e *requestError) Unwrap() error { return e.cause }

// failedRequest says which request failed with err, unless err says so already.
// It replaces the url.Error of an http.Client, whose URL is the last of a chain
// of redirects.
func failedRequest(method string, target *url.URL, err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
		if last, parseErr := target.Parse(failure.URL); parseErr == nil {
			target = last
		}
	}
	if failedHost(err) != "" {
		return err
	}
	return &requestError{method: method, url: target, cause: err}
}

// failedHost returns the host that err came from, or "".
func failedHost(err error) string {
	if failure, ok := errors.AsType[*requestError](err); ok {
		return failure.url.Host
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.host
	}
	return ""
}
