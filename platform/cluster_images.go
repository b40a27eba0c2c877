package platform

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
)

// runners are the kinds that name images. ReplicaSets stand for Deployments, and for what those can roll back to.
var runners = []schema.GroupVersionResource{
	{Version: "v1", Resource: "pods"},
	{Group: "apps", Version: "v1", Resource: "replicasets"},
	{Group: "apps", Version: "v1", Resource: "statefulsets"},
	{Group: "apps", Version: "v1", Resource: "daemonsets"},
	{Group: "batch", Version: "v1", Resource: "jobs"},
	{Group: "batch", Version: "v1", Resource: "cronjobs"},
}

// Images lists those that the cluster runs, or may come to run.
func (c *Cluster) Images(ctx context.Context) (images []string, err error) {
	api, err := c.API()
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(api)
	if err != nil {
		return nil, err
	}
	for _, kind := range runners {
		pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return client.Resource(kind).List(ctx, opts)
		})
		err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			images = appendImages(images, item.(*unstructured.Unstructured).Object["spec"])
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}
