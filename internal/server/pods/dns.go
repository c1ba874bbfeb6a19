package pods

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/publicsuffix"

	"github.com/kreg-dev/kreg/internal/api"
)

const (
	// ttl is short, in seconds, since an answer changes when a run begins or ends.
	ttl = 1
	// maxLookups bounds the questions that wait for the engine's name server.
	maxLookups     = 256
	forwardTimeout = 5 * time.Second
	// The engine answers for a container at once, and passes other names on. Offline, silence for
	// this long means that there is no such container. Most containers have no dot in their name.
	plainNameTimeout  = time.Second
	dottedNameTimeout = 300 * time.Millisecond
)

func (s *Service) serveDNS(w dns.ResponseWriter, query *dns.Msg) {
	_ = w.WriteMsg(s.answer(w.RemoteAddr(), query)) // the client will ask again
}

// answer takes a query of one question, which is all that the server lets through.
func (s *Service) answer(client net.Addr, query *dns.Msg) *dns.Msg {
	from := s.nodeAt(client.String())
	if from == nil || len(query.Question) != 1 {
		return reply(query, dns.RcodeRefused)
	}
	name := strings.ToLower(strings.TrimSuffix(query.Question[0].Name, "."))
	project := s.Gateway.ProjectOf(from.cluster)
	isServed, err := s.serves(project, name)
	if err != nil {
		s.Log.Warnf("looking up %s for the cluster %s: %v", name, from.cluster.Name, err)
		return reply(query, dns.RcodeServerFailure)
	}
	if isServed {
		return gatewayAnswer(query)
	}
	if project.Network == nil {
		answer := s.answerOffline(client.Network(), query, name)
		_, isDirect := project.Policy.DirectHost(name)
		if isDirect && answer.Rcode == dns.RcodeNameError {
			return gatewayAnswer(query) // which refuses it, and so names it in the report
		}
		return answer
	}
	answer, err := s.askEngine(client.Network(), query, forwardTimeout)
	if err != nil {
		return reply(query, dns.RcodeServerFailure)
	}
	return answer
}

func reply(query *dns.Msg, code int) *dns.Msg {
	answer := new(dns.Msg).SetRcode(query, code)
	answer.RecursionAvailable = true
	return answer
}

// gatewayAnswer has no record for any question but that for an IPv4 address.
func gatewayAnswer(query *dns.Msg) *dns.Msg {
	answer := reply(query, dns.RcodeSuccess)
	answer.Authoritative = true
	question := query.Question[0]
	if question.Qtype == dns.TypeA {
		header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: ttl}
		answer.Answer = []dns.RR{&dns.A{Hdr: header, A: net.ParseIP(api.PodGatewayAddress)}}
	}
	return answer
}

// answerOffline knows only the engine's own names: its containers, and its host.
func (s *Service) answerOffline(network string, query *dns.Msg, name string) *dns.Msg {
	missing := reply(query, dns.RcodeNameError)
	if name == "" || isInternetName(name) {
		return missing
	}
	timeout := plainNameTimeout
	if strings.Contains(name, ".") {
		timeout = dottedNameTimeout
	}
	// If the engine passes the question on, it is to go no further than the next server.
	local := query.Copy()
	local.RecursionDesired = false
	answer, err := s.askEngine(network, local, timeout)
	if errors.Is(err, errBusy) {
		return reply(query, dns.RcodeServerFailure)
	}
	if err != nil || answer.Rcode != dns.RcodeSuccess {
		return missing
	}
	isEnginesHost := strings.HasSuffix(name, ".docker.internal") || strings.HasSuffix(name, ".containers.internal")
	if !isEnginesHost && slices.ContainsFunc(answer.Answer, leadsOutside) {
		return missing
	}
	found := reply(query, dns.RcodeSuccess)
	found.Answer = answer.Answer
	return found
}

// isInternetName reports whether a name is under a real top-level domain, and is not reserved for examples.
func isInternetName(name string) bool {
	labels := strings.Split(name, ".")
	if len(labels) < 2 {
		return false
	}
	domain := strings.Join(labels[len(labels)-2:], ".")
	if slices.Contains([]string{"example.com", "example.net", "example.org"}, domain) {
		return false
	}
	_, isReal := publicsuffix.PublicSuffix("name." + labels[len(labels)-1])
	return isReal
}

// leadsOutside reports whether a record is anything but an address on one of the daemon's networks.
func leadsOutside(record dns.RR) bool {
	var ip net.IP
	switch record := record.(type) {
	case *dns.A:
		ip = record.A
	case *dns.AAAA:
		ip = record.AAAA
	}
	networks, _ := net.InterfaceAddrs() // with none, every address is outside
	return !slices.ContainsFunc(networks, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.Contains(ip)
	})
}

var errBusy = errors.New("too many lookups are waiting")

// askEngine puts a query to the name server that the node would have asked.
func (s *Service) askEngine(network string, query *dns.Msg, timeout time.Duration) (*dns.Msg, error) {
	select {
	case s.lookups <- struct{}{}:
		defer func() { <-s.lookups }()
	default:
		return nil, errBusy
	}
	server, err := s.resolver()
	if err != nil {
		return nil, err
	}
	client := dns.Client{Net: network, Timeout: timeout}
	conn, err := client.DialContext(s.open, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// The library takes only a deadline from a context, and the daemon would wait for that to stop.
	defer context.AfterFunc(s.open, func() { _ = conn.Close() })()
	answer, _, err := client.ExchangeWithConn(query, conn)
	if err != nil {
		return nil, err
	}
	answer.Compress = true // or it may outgrow the packet that it came in
	return answer, nil
}

func (s *Service) resolver() (string, error) {
	if s.Resolver != "" {
		return s.Resolver, nil
	}
	config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return "", err
	}
	if len(config.Servers) == 0 {
		return "", errors.New("/etc/resolv.conf names no server")
	}
	return net.JoinHostPort(config.Servers[0], config.Port), nil
}
