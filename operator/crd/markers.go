package crd

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

const mergesDifferently = "server-side apply merges it differently"

func (r *report) objectMarkers(n *node) {
	if !n.before.XEmbeddedResource && n.after.XEmbeddedResource {
		r.add(Breaking, "embedded-resource", n.path(), "must now be a resource, with apiVersion and kind", "false", "true")
	}
	was := ptr.Deref(n.before.XMapType, "granular")
	is := ptr.Deref(n.after.XMapType, "granular")
	if was != is {
		r.add(Warning, "map-type", n.path(), "map type changed, so "+mergesDifferently, was, is)
	}
}

func (r *report) listType(n *node) {
	was, is := listTypeOf(n.before), listTypeOf(n.after)
	if was == is {
		return
	}
	// Items that differ in some keys also differ in more keys, and as a whole.
	keyed := len(n.before.XListMapKeys) > 0
	keepsKeys := len(missing(n.before.XListMapKeys, n.after.XListMapKeys)) == 0
	staysDistinct := keyed && (is == "set" || keepsKeys)
	if is == "atomic" || staysDistinct {
		r.add(Warning, "list-type", n.path(), "list type changed, so "+mergesDifferently, was, is)
		return
	}
	r.add(Breaking, "list-type", n.path(), "list type changed, so duplicates are rejected", was, is)
}

func listTypeOf(s *schema) string {
	typ := ptr.Deref(s.XListType, "atomic")
	if typ != "map" {
		return typ
	}
	return "map by " + strings.Join(slices.Sorted(slices.Values(s.XListMapKeys)), ", ")
}
