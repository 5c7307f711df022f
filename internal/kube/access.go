package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Permission is some verbs on a resource, such as "pods/exec" or "endpointslices.discovery.k8s.io".
type Permission struct {
	Resource string
	Verbs    []string
	// Name, unless empty, is the one object that is meant.
	Name string
}

// Require checks that the user has the permissions in all namespaces, and names every one that is missing.
func (c *Client) Require(ctx context.Context, permissions ...Permission) error {
	missing := make([][]string, len(permissions))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range permissions {
		group.Go(func() error {
			for _, verb := range p.Verbs {
				allowed, err := c.may(ctx, verb, p)
				if err != nil {
					return err
				}
				if !allowed {
					missing[i] = append(missing[i], verb+" "+p.Resource)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return c.Explain(err)
	}
	if all := slices.Concat(missing...); len(all) > 0 {
		return fmt.Errorf("missing RBAC permissions on %s: this account may not %s; grant them cluster-wide, "+
			"or use cluster-admin", c.Server(), strings.Join(all, ", "))
	}
	return nil
}

func (c *Client) may(ctx context.Context, verb string, p Permission) (bool, error) {
	attributes, resource := authorizationv1.ResourceAttributes{Verb: verb, Name: p.Name}, p.Resource
	resource, attributes.Subresource, _ = strings.Cut(resource, "/")
	attributes.Resource, attributes.Group, _ = strings.Cut(resource, ".")
	review, err := c.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
