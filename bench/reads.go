package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
)

const (
	connections  = 16
	upstreamHost = "upstream.example"
)

// reads measures request rates. The peers serve the cached rows from a pushed
// image, which is faster than stock's proxy mode.
func (b *bench) reads(ctx context.Context) error {
	pushed := newSmallImage()
	cached := newSmallImage()
	return b.withFresh(ctx, bare, "", func(origin *process) error {
		if err := origin.pushImage("cached", "1", cached); err != nil {
			return err
		}
		return b.interleave(ctx, allKinds(), "http://"+origin.addr, func(p *process) error {
			if err := p.pushImage("pushed", "1", pushed); err != nil {
				return err
			}
			if err := b.rates(p, "pushed", "", pushed[1]); err != nil {
				return err
			}
			if p.kind == kreg {
				return b.rates(p, "cached", "?ns="+upstreamHost, cached[1])
			}
			if err := p.pushImage("cached", "1", cached); err != nil {
				return err
			}
			return b.rates(p, "cached", "", cached[1])
		})
	})
}

func (b *bench) rates(p *process, repo, query string, layer blob) error {
	manifestPath := "/v2/" + repo + "/manifests/1" + query
	blobPath := layer.path(repo) + query
	for _, path := range []string{manifestPath, blobPath} {
		if err := p.get(path); err != nil {
			return err
		}
	}
	for _, read := range []struct{ name, method, path string }{
		{"manifest GET", http.MethodGet, manifestPath},
		{"manifest HEAD", http.MethodHead, manifestPath},
		{"blob HEAD", http.MethodHead, blobPath},
	} {
		cpuBefore := p.cpu()
		count, took, err := p.flood(read.method, read.path, b.burst)
		if err != nil {
			return err
		}
		b.table.add(row{read.name + ", " + repo, "k/s", higher}, p.kind, count/took.Seconds()/1000)
		if read.method == http.MethodGet {
			cpu := p.cpu() - cpuBefore
			perRequest := float64(cpu.Microseconds()) / count
			b.table.add(row{"server CPU per manifest GET, " + repo, "µs", lower}, p.kind, perRequest)
		}
	}
	return nil
}

// flood repeats a request on plain connections, since an http.Client would
// take more of the shared processors than the servers do.
func (p *process) flood(method, path string, duration time.Duration) (count float64, took time.Duration, err error) {
	var answers atomic.Int64
	var group errgroup.Group
	began := time.Now()
	for range connections {
		group.Go(func() error {
			n, err := p.repeat(method, path, began.Add(duration))
			answers.Add(n)
			return err
		})
	}
	err = group.Wait()
	return float64(answers.Load()), time.Since(began), err
}

// repeat sends a request on one connection until the deadline, and counts the answers.
func (p *process) repeat(method, path string, deadline time.Time) (answers int64, err error) {
	const format = "%s %s HTTP/1.1\r\nHost: %s\r\nAccept: %s\r\n\r\n"
	request := fmt.Appendf(nil, format, method, path, p.addr, v1.MediaTypeImageManifest)
	conn, err := net.Dial("tcp", p.addr)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	reader := bufio.NewReader(conn)
	sent := &http.Request{Method: method}
	for time.Until(deadline) > 0 {
		if _, err := conn.Write(request); err != nil {
			return answers, err
		}
		if err := discardResponse(reader, sent); err != nil {
			return answers, fmt.Errorf("%s %s: %w", method, path, err)
		}
		answers++
	}
	return answers, nil
}

func discardResponse(reader *bufio.Reader, sent *http.Request) error {
	resp, err := http.ReadResponse(reader, sent)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
