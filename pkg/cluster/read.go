package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1client "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 2000

// Read takes a snapshot of a live cluster. It needs to list nodes, pods, Services and EndpointSlices everywhere and,
// on OpenShift, to read the cluster's configuration and pools. It changes nothing.
func Read(ctx context.Context, config *rest.Config) (*Snapshot, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // a handful of large requests needs no client-side limit
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	discovery, err := discoveryv1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	var b builder
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return list(ctx, &b, "nodes", core.Nodes().List) })
	group.Go(func() error { return list(ctx, &b, "pods", core.Pods("").List) })
	group.Go(func() error { return list(ctx, &b, "services", core.Services("").List) })
	group.Go(func() error { return list(ctx, &b, "endpointslices", discovery.EndpointSlices("").List) })
	group.Go(func() error { return readOpenShift(ctx, &b, core.RESTClient()) })
	group.Go(func() error {
		var info version.Info
		err := getJSON(ctx, core.RESTClient(), "/version", &info)
		b.serverVersion = info.GitVersion
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return b.snapshot(), nil
}

func list[L runtime.Object](
	ctx context.Context, b *builder, resource string, page func(context.Context, metav1.ListOptions) (L, error),
) error {
	p := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) { return page(ctx, opts) })
	p.PageSize, p.PageBufferSize = pageSize, 0
	err := p.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		b.add(object)
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing %s: %w", resource, err)
	}
	return nil
}

// readOpenShift asks discovery first, because an API that is absent answers Forbidden to an account that has no
// role for it, and that must not be mistaken for missing permissions, nor the other way round.
func readOpenShift(ctx context.Context, b *builder, client rest.Interface) error {
	var served metav1.APIGroupList
	if err := getJSON(ctx, client, "/apis", &served); err != nil {
		return err
	}
	for _, wanted := range []struct {
		group, path string
		into        runtime.Object
	}{
		{configv1.GroupName, "infrastructures/cluster", &configv1.Infrastructure{}},
		{configv1.GroupName, "clusterversions/version", &configv1.ClusterVersion{}},
		{configv1.GroupName, "networks/cluster", &configv1.Network{}},
		{operatorv1.GroupName, "networks/cluster", &operatorv1.Network{}},
		{mcfgv1.GroupName, "machineconfigpools", &mcfgv1.MachineConfigPoolList{}},
	} {
		if !slices.ContainsFunc(served.Groups, func(g metav1.APIGroup) bool { return g.Name == wanted.group }) {
			continue
		}
		switch err := getJSON(ctx, client, "/apis/"+wanted.group+"/v1/"+wanted.path, &wanted.into); {
		case err == nil:
			b.add(wanted.into)
		case !apierrors.IsNotFound(err):
			return err
		}
	}
	return nil
}

func getJSON[T any](ctx context.Context, client rest.Interface, path string, into *T) error {
	result := client.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	err := result.Error()
	if err == nil {
		body, _ := result.Raw()
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}
