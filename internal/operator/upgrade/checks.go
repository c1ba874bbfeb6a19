package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// checksAt puts notRestarted last. It holds until the operator acts, so the
// other checks must first show that the operator has.
func (r *pathRun) checksAt(hop int) []plan.Check {
	var first, last []plan.Check
	for _, check := range slices.Concat(r.Plan.Checks, r.chain[hop].spec.Checks) {
		if check.NotRestarted == "" {
			first = append(first, check)
		} else {
			last = append(last, check)
		}
	}
	return append(first, last...)
}

// maxCheckTime bounds a check that states no time-out of its own.
const maxCheckTime = 2 * time.Minute

func (r *pathRun) check(ctx context.Context, hop int, check plan.Check) error {
	timeout := cmp.Or(check.Timeout, min(r.Plan.Timeout, maxCheckTime))
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var ref kube.Ref
	if check.Run == "" {
		located, err := r.locate(ctx, hop, check)
		if err != nil {
			return err
		}
		ref = located
	}
	return r.kube.Until(ctx, fmt.Sprintf("the check %q", check.Name), func(ctx context.Context) (kube.State, error) {
		state, err := r.checkState(ctx, hop, check, ref)
		if err != nil {
			return kube.State{}, err
		}
		if !state.Ready {
			state.Suspects = append(state.Suspects, r.operatorPods(ctx)...)
		}
		return state, nil
	})
}

func (r *pathRun) checkState(ctx context.Context, hop int, check plan.Check, ref kube.Ref) (kube.State, error) {
	switch {
	case check.Run != "":
		return r.commandState(ctx, hop, check.Run), nil
	case check.NotRestarted != "":
		return r.restartState(ctx, hop, check, ref)
	default:
		return r.objectState(ctx, hop, check, ref)
	}
}

func (r *pathRun) commandState(ctx context.Context, hop int, command string) kube.State {
	err := r.shell(ctx, hop, command)
	if err == nil {
		return kube.State{Ready: true}
	}
	// The shell exits with these when it cannot start or find the program.
	const notExecutable, notFound = 126, 127
	exit, exited := errors.AsType[*exec.ExitError](err)
	neverRan := !exited || exit.ExitCode() == notExecutable || exit.ExitCode() == notFound
	return kube.State{Reason: err.Error(), Permanent: neverRan}
}

func (r *pathRun) objectState(ctx context.Context, hop int, check plan.Check, ref kube.Ref) (kube.State, error) {
	obj, err := r.kube.Get(ctx, ref)
	if kube.IsAbsent(err) {
		return kube.State{Reason: ref.String() + " does not exist"}, nil
	}
	if err != nil {
		return kube.State{}, err
	}
	var problem string
	if check.Condition != "" {
		problem = conditionProblem(obj, check.Condition)
	} else {
		problem = fieldProblem(obj, check, r.chain[hop].Fill)
	}
	return kube.State{Ready: problem == "", Reason: ref.String() + " " + problem, Suspects: []kube.Ref{ref}}, nil
}

func conditionProblem(obj *unstructured.Unstructured, want string) string {
	kind, status, _ := strings.Cut(want, "=")
	condition, found := kube.FindCondition(obj, kind)
	generation, observed := obj.GetGeneration(), condition.ObservedGeneration
	switch {
	case !found:
		return "has no condition " + kind
	case observed != 0 && observed < generation:
		return fmt.Sprintf("is at generation %d, and its condition %s is of generation %d", generation, kind, observed)
	case !strings.EqualFold(condition.Status, cmp.Or(status, "True")):
		return "has the condition " + condition.String()
	default:
		return ""
	}
}

func fieldProblem(obj *unstructured.Unstructured, check plan.Check, fill func(string) string) string {
	got, err := readField(obj, check)
	switch {
	case err != nil:
		return fmt.Sprintf("has no %s: %v", check.Field, err)
	case check.Equals != nil && got != fill(*check.Equals):
		return fmt.Sprintf("has %s %q, not %q", check.Field, got, fill(*check.Equals))
	case check.Equals == nil && got == "":
		return "has no " + check.Field
	default:
		return ""
	}
}

func readField(obj *unstructured.Unstructured, check plan.Check) (string, error) {
	path := jsonpath.New(check.Name).AllowMissingKeys(true)
	if err := path.Parse(check.FieldTemplate()); err != nil {
		return "", err
	}
	var value strings.Builder
	if err := path.Execute(&value, obj.Object); err != nil {
		return "", err
	}
	return value.String(), nil
}
