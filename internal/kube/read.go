package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
)

// Get reads one object. See IsAbsent.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	resource, err := c.Resource(ctx, ref)
	if err != nil {
		return nil, err
	}
	return resource.Get(ctx, ref.Name, metav1.GetOptions{})
}

// List reads the objects of ref's kind that match a label selector, which may
// be empty. Without a namespace it reads them all.
func (c *Client) List(ctx context.Context, ref Ref, selector string) ([]*unstructured.Unstructured, error) {
	resource, err := c.Resource(ctx, ref)
	if err != nil {
		return nil, err
	}
	var objs []*unstructured.Unstructured
	opts := metav1.ListOptions{LabelSelector: selector, Limit: 500}
	for {
		page, err := resource.List(ctx, opts)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			objs = append(objs, &page.Items[i])
		}
		opts.Continue = page.GetContinue()
		if opts.Continue == "" {
			return objs, nil
		}
	}
}

// As converts an object to its Go type.
func As[T any](obj *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		return nil, fmt.Errorf("%s: %w", RefOf(obj), err)
	}
	return typed, nil
}

// GetAs is Get followed by As.
func GetAs[T any](ctx context.Context, c *Client, ref Ref) (*T, error) {
	obj, err := c.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	return As[T](obj)
}

// ListAs is List followed by As.
func ListAs[T any](ctx context.Context, c *Client, ref Ref, selector string) ([]*T, error) {
	objs, err := c.List(ctx, ref, selector)
	if err != nil {
		return nil, err
	}
	typed := make([]*T, len(objs))
	for i, obj := range objs {
		typed[i], err = As[T](obj)
		if err != nil {
			return nil, err
		}
	}
	return typed, nil
}

// LogOptions choose the part of a pod's output to read.
type LogOptions struct {
	Container string // may be empty if the pod has only one
	Previous  bool   // the run before the last restart
	Lines     int    // the last so many; all if zero
}

const maxLogBytes = 8 << 20

// Logs reads up to 8 MiB of a container's output.
func (c *Client) Logs(ctx context.Context, pod Ref, opts LogOptions) (string, error) {
	request := c.rest.Get().AbsPath("/api/v1").
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("log").
		Param("container", opts.Container).
		Param("previous", strconv.FormatBool(opts.Previous)).
		Param("limitBytes", strconv.Itoa(maxLogBytes))
	if opts.Lines > 0 {
		request.Param("tailLines", strconv.Itoa(opts.Lines))
	}
	body, err := request.DoRaw(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the log of %s: %w", pod, err)
	}
	return string(body), nil
}

// Version returns the version of Kubernetes, such as v1.34.3.
func (c *Client) Version(ctx context.Context) (string, error) {
	var info version.Info
	if err := c.getJSON(ctx, &info, "/version"); err != nil {
		return "", fmt.Errorf("asking the cluster for its version: %w", err)
	}
	return info.GitVersion, nil
}

func (c *Client) getJSON(ctx context.Context, into any, path ...string) error {
	body, err := c.rest.Get().AbsPath(path...).DoRaw(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
