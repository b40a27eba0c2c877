package kube

import (
	"context"
	"regexp"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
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
	client, err := dynamic.NewForConfig(c.api)
	if err != nil {
		return nil, err
	}
	for _, kind := range runners {
		err := EachItem(ctx, client.Resource(kind).List, func(item *unstructured.Unstructured) {
			images = AppendImages(images, item.Object["spec"])
		})
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}

// imageFlag is how a controller is told of an image that it will start, as cert-manager is of its solver's.
var imageFlag = regexp.MustCompile(`^--[-a-z0-9]+-image=(\S+/\S+)$`)

// AppendImages finds containers at any depth, since every kind has its pods in another place.
func AppendImages(images []string, value any) []string {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			images = AppendImages(images, item)
		}
	case map[string]any:
		for key, field := range value {
			if containers, isList := field.([]any); isList && (key == "containers" || key == "initContainers") {
				images = append(images, containerImages(containers)...)
			} else {
				images = AppendImages(images, field)
			}
		}
	}
	return images
}

// containerImages returns names in full, as containerd keeps them.
func containerImages(containers []any) (images []string) {
	for _, item := range containers {
		container, _ := item.(map[string]any)
		image, _ := container["image"].(string)
		names := []string{image}
		args, _ := container["args"].([]any)
		for _, arg := range args {
			if text, _ := arg.(string); imageFlag.MatchString(text) {
				names = append(names, imageFlag.FindStringSubmatch(text)[1])
			}
		}
		for _, name := range names {
			if ref, err := reference.ParseDockerRef(name); err == nil {
				images = append(images, ref.String())
			}
		}
	}
	return images
}
