// Package staticpod asks the API about a control plane's pods, for the appliance and for the machine itself.
package staticpod

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Restarted returns nil once each of the named pods has come back Ready on a Node, with the stamp.
func Restarted(ctx context.Context, client kubernetes.Interface, node, stamp string, names []string) error {
	for _, name := range names {
		pod, err := client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, name+"-"+node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if pod.Annotations[protocol.StampKey] != stamp || !IsReady(pod) {
			return fmt.Errorf("the pod %s has not come back yet", pod.Name)
		}
	}
	return nil
}

// IsReady goes by the pod's condition.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
