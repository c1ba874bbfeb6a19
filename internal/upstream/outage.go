package upstream

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxHosts bounds the memory that redirects to ever new hosts can take.
const maxHosts = 64

var errSkipped = errors.New("not asked, since the host failed an earlier request")

// outages is a circuit breaker for the hosts of one endpoint. It makes a host
// that is silent, or stays rate limited, cost one wait and not one for each image.
type outages struct {
	memory time.Duration

	mu    sync.Mutex
	hosts map[string]hostState
}

// hostState is how and when the last request that counts ended.
type hostState struct {
	err error
	at  time.Time
}

func newOutages(memory time.Duration) *outages {
	return &outages{memory: memory, hosts: map[string]hostState{}}
}

// check returns an error if the host is not worth asking now.
func (o *outages) check(host string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	state := o.hosts[host]
	if state.err == nil || time.Since(state.at) >= o.memory {
		return nil
	}
	return fmt.Errorf("%w: %w", errSkipped, state.err)
}

func (o *outages) succeeded(hosts ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, host := range hosts {
		o.set(host, nil)
	}
}

// failed records the failure of a request that began at started. If its host has
// served another request since, the fault lies with this one alone.
func (o *outages) failed(err error, started time.Time) {
	host := failedHost(err)
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.hosts[host].at.After(started) {
		o.set(host, err)
	}
}

func (o *outages) set(host string, err error) {
	if len(o.hosts) >= maxHosts {
		clear(o.hosts)
	}
	o.hosts[host] = hostState{err: err, at: time.Now()}
}
