package crd

import (
	"context"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// An admission does to an object of one version what the API server does
// between receiving it and storing it.
type admission struct {
	schema    *structural.Structural
	validator validation.SchemaValidator
	rules     *cel.Validator
	hasStatus bool
}

func newValidator(s *schema) (validation.SchemaValidator, *apiextensions.JSONSchemaProps, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s, &internal, nil); err != nil {
		return nil, nil, err
	}
	validator, _, err := validation.NewSchemaValidator(&internal)
	if err != nil {
		return nil, nil, err
	}
	return validator, &internal, nil
}

func newAdmission(d *definition, v *apiVersion) (*admission, error) {
	root := rootSchema(d, v)
	root.XEmbeddedResource = false // The API server's code is told of the root separately.
	validator, internal, err := newValidator(root)
	if err != nil {
		return nil, err
	}
	s, err := structural.NewStructural(internal)
	if err != nil {
		return nil, err
	}
	if err := defaulting.PruneDefaults(s); err != nil {
		return nil, err
	}
	return &admission{
		schema:    s,
		validator: validator,
		rules:     cel.NewValidator(s, true, celconfig.PerCallLimit),
		hasStatus: v.Subresources != nil && v.Subresources.Status != nil,
	}, nil
}

// prune removes the fields that the schema does not keep, and returns their paths.
func (a *admission) prune(obj *unstructured.Unstructured) []string {
	options := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	return pruning.PruneWithOptions(obj.Object, a.schema, true, options)
}

// admit prunes, defaults and validates obj in place, and returns the paths of
// the pruned fields. An object with a UID exists already, so it is judged as an
// update, and any other as a create.
func (a *admission) admit(ctx context.Context, obj *unstructured.Unstructured) ([]string, field.ErrorList) {
	exists := obj.GetUID() != ""
	dropStatus := func() {
		if a.hasStatus && !exists {
			delete(obj.Object, "status")
		}
	}
	dropStatus() // A create ignores the status that it is sent,
	pruned := a.prune(obj)
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, a.schema)
	defaulting.Default(obj.Object, a.schema)
	dropStatus() // and one that defaulting makes.

	problems := a.validate(ctx, obj, exists)
	return pruned, problems
}

func (a *admission) validate(ctx context.Context, obj *unstructured.Unstructured, exists bool) field.ErrorList {
	problems := slices.Concat(
		validation.ValidateCustomResource(nil, obj.Object, a.validator),
		objectmeta.Validate(ctx, nil, obj.Object, a.schema, false),
		listtype.ValidateListSetsAndMaps(nil, a.schema, obj.Object),
	)
	if a.rules == nil || slices.ContainsFunc(problems, blocksRules) {
		return problems
	}
	var oldSelf any
	if exists {
		oldSelf = obj.Object
	}
	broken, _ := a.rules.Validate(ctx, nil, a.schema, obj.Object, oldSelf, celconfig.RuntimeCELCostBudget)
	return append(problems, broken...)
}

// blocksRules tells whether the API server would skip CEL after this problem,
// because rules count on types and sizes being right.
func blocksRules(problem *field.Error) bool {
	blocking := []field.ErrorType{
		field.ErrorTypeNotSupported,
		field.ErrorTypeRequired,
		field.ErrorTypeTooLong,
		field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}
	return slices.Contains(blocking, problem.Type)
}
