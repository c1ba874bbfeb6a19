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
	pushed, cached := newSmallImage(), newSmallImage()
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
	manifestPath, blobPath := "/v2/"+repo+"/manifests/1"+query, "/v2/"+repo+"/blobs/"+layer.digest.String()+query
	if err := errors.Join(p.get(manifestPath), p.get(blobPath)); err != nil {
		return err
	}
	for _, read := range []struct{ name, method, path string }{
		{"manifest GET", http.MethodGet, manifestPath},
		{"manifest HEAD", http.MethodHead, manifestPath},
		{"blob HEAD", http.MethodHead, blobPath},
	} {
		cpu := p.cpu()
		count, took, err := p.hammer(read.method, read.path, b.burst)
		if err != nil {
			return err
		}
		b.table.add(row{read.name + ", " + repo, "k/s", higher}, p.kind, count/took.Seconds()/1000)
		if read.method == http.MethodGet {
			b.table.add(row{"server CPU per manifest GET, " + repo, "µs", lower}, p.kind, float64((p.cpu()-cpu).Microseconds())/count)
		}
	}
	return nil
}

// hammer repeats a request on plain connections, since an http.Client would
// take more of the shared processors than the servers do.
func (p *process) hammer(method, path string, duration time.Duration) (count float64, took time.Duration, err error) {
	request := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nAccept: %s\r\n\r\n", method, path, p.addr, v1.MediaTypeImageManifest)
	var answers atomic.Int64
	var group errgroup.Group
	began := time.Now()
	for range connections {
		group.Go(func() error {
			conn, err := net.Dial("tcp", p.addr)
			if err != nil {
				return err
			}
			defer conn.Close()
			reader, sent := bufio.NewReader(conn), &http.Request{Method: method}
			for ; time.Since(began) < duration; answers.Add(1) {
				if _, err := conn.Write(request); err != nil {
					return err
				}
				resp, err := http.ReadResponse(reader, sent)
				if err != nil {
					return err
				}
				_, err = io.Copy(io.Discard, resp.Body)
				if err = errors.Join(err, resp.Body.Close()); err != nil {
					return err
				}
				if resp.StatusCode != http.StatusOK {
					return fmt.Errorf("%s %s: %s", method, path, resp.Status)
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return float64(answers.Load()), time.Since(began), err
}
