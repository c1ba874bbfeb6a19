package projects

import (
	"maps"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

// itemPins are what a project has handed over for the gateway.
type itemPins struct {
	Items         []api.Item `json:"items,omitempty"`
	ExpectMissing []string   `json:"expectMissing,omitempty"`
}

// Policy is what a project has decided about the things that are not images. It never changes.
type Policy struct {
	pins   itemPins
	direct []string
	// byKey and byFrom give a pin's index, by its key and by that of its lasting address.
	byKey, byFrom map[string]int
}

func newPolicy(pins itemPins, direct []string) *Policy {
	p := &Policy{pins: pins, byKey: map[string]int{}, byFrom: map[string]int{}}
	for _, host := range direct {
		p.direct = append(p.direct, imageref.CanonicalHost(host))
	}
	for i, pin := range pins.Items {
		if _, isTaken := p.byKey[pin.Key()]; isTaken && pin.Kind == api.KindMissing {
			continue
		}
		p.byKey[pin.Key()] = i
		if pin.From != "" && pin.Kind == api.KindFile {
			p.byFrom[api.Item{Name: pin.From, Accept: pin.Accept}.Key()] = i
		}
	}
	return p
}

// Items returns the pins. Callers must not change them.
func (p *Policy) Items() []api.Item { return p.pins.Items }

// Pin returns the pin of an [api.Item.Key].
func (p *Policy) Pin(key string) (api.Item, bool) { return p.find(p.byKey, key) }

// PinFrom returns the pin of a file whose lasting address has that key.
func (p *Policy) PinFrom(key string) (api.Item, bool) { return p.find(p.byFrom, key) }

func (p *Policy) find(index map[string]int, key string) (api.Item, bool) {
	i, ok := index[key]
	if !ok {
		return api.Item{}, false
	}
	return p.pins.Items[i], true
}

// HasMissing reports whether any name is pinned as missing or expected to be, at no cost if there is no pin at all.
func (p *Policy) HasMissing() bool { return len(p.pins.Items)+len(p.pins.ExpectMissing) > 0 }

// ExpectsMissing reports whether expectMissing matches an address or an image's name.
func (p *Policy) ExpectsMissing(name string) bool {
	return api.ExpectsMissing(p.pins.ExpectMissing, name)
}

// IsDirect reports whether a host is under direct:.
func (p *Policy) IsDirect(host string) bool {
	return len(p.direct) > 0 && slices.Contains(p.direct, imageref.CanonicalHost(host))
}

// DirectHost returns the entry of direct: for a name whose port is not known. One with no port wins.
func (p *Policy) DirectHost(name string) (host string, ok bool) {
	if p.IsDirect(name) {
		return name, true
	}
	for _, host := range p.direct {
		if strings.HasPrefix(host, name+":") {
			return host, true
		}
	}
	return "", false
}

// setItems replaces a project's pins of all that is not an image.
func (s *state) setItems(dir string, pins itemPins) error {
	if dir == api.NoProject && len(pins.Items) > 0 {
		return invalidf("pins need the folder of their project")
	}
	if len(pins.Items) > api.MaxItems {
		return invalidf("kreg.lock has %d files, charts, refs and missing names, and the limit is %d; "+
			"drop those that are no longer used with `kreg lock --tidy`", len(pins.Items), api.MaxItems)
	}
	for _, pin := range pins.Items {
		if err := pin.Check(); err != nil {
			return InvalidError{err}
		}
	}
	delete(s.items, dir)
	if len(pins.Items)+len(pins.ExpectMissing) > 0 {
		s.items[dir] = pins
	}
	return nil
}

// ItemsExcept returns, by folder, the pins that are not of images of all projects but some.
func (s *Set) ItemsExcept(except []string) map[string][]api.Item {
	current := s.current.Load()
	items := map[string][]api.Item{}
	for _, dir := range without(slices.Collect(maps.Keys(current.items)), except) {
		if pins := current.items[dir].Items; len(pins) > 0 {
			items[dir] = pins
		}
	}
	return items
}
