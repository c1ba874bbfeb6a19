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

func (r *pathRun) check(ctx context.Context, hop int, check plan.Check) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(check.Timeout, min(r.Plan.Timeout, 2*time.Minute)))
	defer cancel()
	var ref kube.Ref
	if check.Run == "" {
		var err error
		if ref, err = r.locate(ctx, hop, check); err != nil {
			return err
		}
	}
	return r.kube.Until(ctx, fmt.Sprintf("the check %q", check.Name), func(ctx context.Context) (state kube.State, err error) {
		switch {
		case check.Run != "":
			state = r.commandState(ctx, hop, check.Run)
		case check.NotRestarted != "":
			state, err = r.restartState(ctx, hop, check, ref)
		default:
			state, err = r.objectState(ctx, hop, check, ref)
		}
		if err == nil && !state.Ready {
			state.Suspects = append(state.Suspects, r.operatorPods(ctx)...)
		}
		return state, err
	})
}

func (r *pathRun) commandState(ctx context.Context, hop int, command string) kube.State {
	err := r.shell(ctx, hop, command)
	if err == nil {
		return kube.State{Ready: true}
	}
	// The shell exits so when it cannot find or start the program.
	exit, exited := errors.AsType[*exec.ExitError](err)
	return kube.State{Reason: err.Error(), Hopeless: !exited || exit.ExitCode() == 126 || exit.ExitCode() == 127}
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
	switch condition, found := kube.FindCondition(obj, kind); {
	case !found:
		return "has no condition " + kind
	case condition.ObservedGeneration != 0 && condition.ObservedGeneration < obj.GetGeneration():
		return fmt.Sprintf("is at generation %d, and its condition %s is of generation %d", obj.GetGeneration(), kind, condition.ObservedGeneration)
	case !strings.EqualFold(condition.Status, cmp.Or(status, "True")):
		return "has the condition " + condition.String()
	default:
		return ""
	}
}

func fieldProblem(obj *unstructured.Unstructured, check plan.Check, fill func(string) string) string {
	var got strings.Builder
	path := jsonpath.New(check.Name).AllowMissingKeys(true)
	err := path.Parse(check.FieldTemplate())
	if err == nil {
		err = path.Execute(&got, obj.Object)
	}
	switch {
	case err != nil:
		return fmt.Sprintf("has no %s: %v", check.Field, err)
	case check.Equals != nil && got.String() != fill(*check.Equals):
		return fmt.Sprintf("has %s %q, not %q", check.Field, got.String(), fill(*check.Equals))
	case check.Equals == nil && got.Len() == 0:
		return "has no " + check.Field
	default:
		return ""
	}
}
