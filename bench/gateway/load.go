package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	smallSize  = 4 << 10
	smallCount = 100
)

// target is one way to get the origin's files.
type target struct {
	name string
	// base is the address that the files' paths follow.
	base   string
	client *http.Client
	stop   func()
}

// newClient speaks HTTP/1.1, so that all targets are asked alike. proxy may be nil.
func newClient(proxy *url.URL, caFile string) (*http.Client, error) {
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificates)
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyURL(proxy),
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		MaxIdleConnsPerHost: 256,
		DisableCompression:  true,
	}}, nil
}

// smallFiles returns requests a second.
func (t *target) smallFiles(ctx context.Context, requests, clients int) (float64, error) {
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for first := range clients {
		group.Go(func() error {
			for i := first; i < requests; i += clients {
				if err := t.get(ctx, fmt.Sprint("/small-", i%smallCount), smallSize); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(requests) / time.Since(start).Seconds(), err
}

// largeFile returns MiB a second.
func (t *target) largeFile(ctx context.Context, size int64) (float64, error) {
	start := time.Now()
	err := t.get(ctx, "/large", size)
	return float64(size>>20) / time.Since(start).Seconds(), err
}

func (t *target) get(ctx context.Context, path string, size int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.base+path, nil)
	if err != nil {
		return err
	}
	response, err := t.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.Copy(io.Discard, response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || got != size {
		return fmt.Errorf("%s gave %s and %d bytes, not %d", path, response.Status, got, size)
	}
	return nil
}
