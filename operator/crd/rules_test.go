package crd

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// The object that the rules of these tests are about, before and after it gains a union member.
const (
	oldVolume = `type: object, required: [type], properties: {type: {type: string, enum: [Disk, Net]},
  tier: {type: string, enum: [a]}, disk: {type: string, maxLength: 2}, net: {type: string}, num: {type: integer, minimum: 0}}`
	newVolume = `type: object, required: [type], properties: {type: {type: string, enum: [Disk, Net, Tape]}, tape: {type: string},
  tier: {type: string, enum: [a, b]}, disk: {type: string, maxLength: 9}, net: {type: string}, num: {type: integer, minimum: 0}}`
)

// ruleChange returns releases whose field is a volume, or with asList a list of up to two.
func ruleChange(t *testing.T, asList bool, before, after string) (from, to Release) {
	release := func(volume, text string) Release {
		if asList {
			volume = "type: array, maxItems: 2, items: {" + volume + "}"
		}
		if text != "" {
			volume += ", " + celRules(text)
		}
		return withField(t, volume)
	}
	return release(oldVolume, before), release(newVolume, after)
}

func TestRuleChanges(t *testing.T) {
	const safe, breaking = true, false
	const diskLengths = "(size(self) > 0 && has(self[0].disk) ? size(self[0].disk) : 0) + (size(self) > 1 ? (has(self[1].disk) ? size(self[1].disk) : 0) : 0)"
	for _, c := range []struct {
		before, after string
		safe          bool
	}{
		{"", "self.type != 'Tape' || has(self.tape)", safe},
		{"", "self.type == 'Tape' ? has(self.tape) : !has(self.tape)", safe},
		{"", "has(self.tape) == (self.type == 'Tape')", safe},
		{"", "self.type in ['Disk', 'Tape'] || self.type == 'Net' || has(self.tape)", safe},
		{"", "!has(self.tier) || self.tier != 'b' || has(self.num)", safe},
		{"", "self.tier != 'b' || has(self.num)", breaking}, // It fails where there is no tier.
		{"", "self.type != 'Net' || has(self.net)", breaking},
		{"", "!has(self.disk) || size(self.disk) <= 2", safe},
		{"", "!has(self.disk) || size(self.disk) < 2", breaking},
		{"self.num > 2", "self.num > 1", safe},
		{"self.num > 2", "self.num >= 3", safe},
		{"self.num > 2", "3 < self.num", breaking},
		{"self.num >= 1 && self.num <= 10", "self.num >= 0 && self.num < 20", safe},
		{"self.num >= 1 && self.num <= 10", "self.num >= 0 && self.num < 10", breaking},
		{"size(self.net) < 5", "self.net.size() < 6", safe},
		{"self.net.matches('a')", "!has(self.net) || self.net.matches('a')", safe},
		{"!has(self.net) || self.net.matches('a')", "self.net.matches('a')", breaking},
		{"[has(self.disk), has(self.net)].filter(x, x == true).size() == 1", "[has(self.disk), has(self.tape), has(self.net)].filter(x, x == true).size() == 1", safe},
		{"[has(self.disk), has(self.net)].exists_one(x, x)", "[has(self.disk), has(self.tape)].exists_one(x, x)", breaking},
		{"self.num >= oldSelf.num", "self.num >= oldSelf.num || self.type == 'Net'", safe},
		{"", "self.type == oldSelf.type", breaking},

		{"", "self.filter(v, v.type == 'Tape').size() <= 1", safe},
		{"", "self.filter(v, v.type == 'Net').size() <= 1", breaking},
		{"", "self.all(a, !has(a.tape) || self.exists_one(b, has(b.tape) && a.tape == b.tape))", safe},
		{"", "!self.exists(v, has(v.tape) && has(v.disk))", safe},
		{"self.all(v, v.num > 1)", "self.all(w, !has(w.num) || w.num > 0)", safe},
		{"self.all(v, v.num > 1)", "self.all(v, v.num > 2)", breaking},
		{"self.exists_one(v, v.num > 1)", "self.exists_one(v, v.num > 0)", breaking},
		{
			"self.all(a, a.type == 'Net' ? self.exists_one(b, b.type == a.type && b.net == a.net) : true)",
			"self.all(a, a.type == 'Net' && has(a.net) ? self.exists_one(b, b.type == a.type && has(b.net) && b.net == a.net) : true)",
			safe,
		},
		{"", "size(self) >= 0 && " + diskLengths + " <= 4", safe},
		{"", "size(self) >= 0 && " + diskLengths + " <= 3", breaking},
	} {
		asList := strings.Contains(c.after, "self.all") || strings.Contains(c.after, "self.exists") ||
			strings.Contains(c.after, "self.filter") || strings.Contains(c.after, "size(self)")
		from, to := ruleChange(t, asList, c.before, c.after)
		if got := lines(Compare(from, to)); (got == "") != c.safe {
			t.Errorf("%q to %q: want safe to be %v, got %q", c.before, c.after, c.safe, got)
		}
	}
}

func TestNewDefaultIsNoOldValue(t *testing.T) {
	from := withField(t, object+"properties: {a: {type: string, enum: [p]}}")
	to := withField(t, object+"properties: {a: {type: string, enum: [p, q], default: q}}, "+celRules("self.a != 'q'"))
	expect.Contains(t, lines(Compare(from, to)), "CEL rule added")
}

func TestEditedRulesStandBesideTheirOldText(t *testing.T) {
	from := withField(t, integer+`x-kubernetes-validations: [{rule: self > 1, message: low}, {rule: self % 2 == 0 && self != limit}, {rule: self < 9, message: high}]`)
	to := withField(t, integer+`x-kubernetes-validations: [{rule: self < 8, message: high}, {rule: "string(self).matches('a')"}, {rule: self > 0, message: low}, {rule: self % 4 == 0 && self != limit}]`)
	expect.Equal(t, "the findings", lines(Compare(from, to)), `breaking: v1 f: CEL rule changed: self < 9 -> self < 8 [cel-rule]
breaking: v1 f: CEL rule added: (none) -> string(self).matches('a') [cel-rule]
breaking: v1 f: CEL rule changed: self % 2 == 0 && self != limit -> self % 4 == 0 && self != limit [cel-rule]`)
}

// volumeRule returns a rule about the volume v. Two generators with one seed draw rules of one shape, and edits vary them.
func (g generator) volumeRule(edits generator, v string, depth int) string {
	if edits.IntN(8) == 0 {
		g = generator{rand.New(rand.NewPCG(g.Uint64(), edits.Uint64()))}
	} else {
		g = generator{rand.New(rand.NewPCG(g.Uint64(), 0))}
	}
	inner := func() string { return g.volumeRule(edits, v, depth-1) }
	if depth > 0 {
		switch g.IntN(6) {
		case 0:
			return "!(" + inner() + ")"
		case 1:
			return "(" + inner() + " ? " + inner() + " : " + pick(g, "true", inner()) + ")"
		case 2, 3, 4:
			return "(" + inner() + pick(g, " && ", " || ", " || ", " == ") + inner() + ")"
		}
	}
	comparison := fmt.Sprintf(" %s %d)", pick(g, "<", "<=", ">", ">=", "==", "!="), g.IntN(3)+edits.IntN(2))
	return strings.ReplaceAll(pick(g,
		"has($."+pick(g, "tier", "disk", "num", "tape")+")",
		"($.type "+pick(g, "==", "!=")+pick(g, " 'Disk')", " 'Net')", " 'Tape')"),
		"($.tier in ['b', "+pick(g, "'a'", "'c'")+"])",
		"("+pick(g, "$.num", "size($.disk)", "(has($.disk) ? 1 : 0) + (has($.tape) ? 1 : 0)")+comparison,
	), "$", v)
}

// TestSafeRulesKeepObjects holds the prover against the API server's CEL, on every volume of a small world.
func TestSafeRulesKeepObjects(t *testing.T) {
	var volumes []any
	for _, kind := range []string{"Disk", "Net"} {
		for _, tier := range []string{"", "tier: a,"} {
			for _, disk := range []string{"", "disk: '',", "disk: a,", "disk: ab,"} {
				for _, num := range []string{"", "num: 0", "num: 1", "num: 2", "num: 3", "num: 4"} {
					var obj unstructured.Unstructured
					expect.OK(t, yaml.Unmarshal([]byte("{apiVersion: x.io/v1, kind: W, f: {type: "+kind+", "+tier+disk+num+"}}"), &obj))
					volumes = append(volumes, obj.Object["f"])
				}
			}
		}
	}

	runs := *seeds / 4
	var confirmed uint64
	for seed := range runs {
		draw := func(stream uint64) generator { return generator{rand.New(rand.NewPCG(seed, stream))} }
		g := draw(0)
		loop := pick(g, "", "", "self.all(v, %s)", "self.exists(v, %s)", "self.exists_one(v, %s)", "!self.all(v, %s)", "self.filter(v, %s).size() < 1")
		rule := func(edits generator) string {
			if loop == "" {
				return draw(1).volumeRule(edits, "self", 2)
			}
			return fmt.Sprintf(loop, draw(1).volumeRule(edits, "v", 2))
		}
		// The old schema has no tape.
		before := strings.ReplaceAll(rule(draw(2)), ".tape", ".net")
		after := rule(draw(3))
		from, to := ruleChange(t, loop != "", before, after)
		if before == after || len(Compare(from, to)) > 0 {
			continue
		}
		oldServer, newServer := admissionOf(t, from), admissionOf(t, to)
		tried := false
		for _, value := range volumes {
			if loop != "" {
				value = []any{value, pick(g, volumes...)}[:1+g.IntN(2)]
			}
			obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "x.io/v1", "kind": "W", "f": value}}
			if !takesWhole(t, oldServer, obj) {
				continue
			}
			tried = true
			if !takesWhole(t, newServer, obj) {
				t.Fatalf("seed %d: a rule called safe rejects %s\nold: %s\nnew: %s", seed, compactJSON(value), before, after)
			}
		}
		if tried {
			confirmed++
		}
	}
	t.Logf("%d of %d edits are safe", confirmed, runs)
	if confirmed < runs/20 {
		t.Error("too few edits are called safe for the property to mean anything")
	}
}
