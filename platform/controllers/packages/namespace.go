package packages

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// SystemNamespace holds the operator and the appliance's two releases.
const SystemNamespace = "cozy-system"

// ApplySystemNamespace creates SystemNamespace, or restores its labels. No chart
// can do it: Helm stores a release in its namespace before it creates anything.
func ApplySystemNamespace(ctx context.Context, api *rest.Config) error {
	labels := namespaceLabels(true) // the operator is on the host network
	labels["platform.cozystack.io/no-delete"] = "true"
	return applyNamespace(ctx, api, "pilotlight", SystemNamespace, labels)
}

func namespaceLabels(privileged bool) map[string]string {
	labels := map[string]string{"cozystack.io/system": "true"}
	if privileged {
		labels["pod-security.kubernetes.io/enforce"] = "privileged"
	}
	return labels
}

// applyNamespace sets manager's share of a namespace's labels. A label stays
// for as long as any manager wants it.
func applyNamespace(ctx context.Context, api *rest.Config, manager, name string, labels map[string]string) error {
	client, err := corev1client.NewForConfig(api)
	if err != nil {
		return err
	}
	namespace := corev1apply.Namespace(name).WithLabels(labels)
	if _, err := client.Namespaces().Apply(ctx, namespace, metav1.ApplyOptions{FieldManager: manager, Force: true}); err != nil {
		return fmt.Errorf("namespace %s: %w", name, err)
	}
	return nil
}
