package apitest

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Apply applies one object on the server's side, taking its fields from any other manager, as Flux does.
func Apply(ctx context.Context, api *rest.Config, manager, manifest string, options ...client.ApplyOption) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		return err
	}
	cluster, err := client.New(api, client.Options{})
	if err != nil {
		return err
	}
	return cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(object),
		append(options, client.FieldOwner(manager), client.ForceOwnership)...)
}
