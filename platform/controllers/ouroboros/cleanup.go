package ouroboros

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	stopTimeout = time.Minute
	// reloadTimeout covers the kubelet's refresh of a ConfigMap, CoreDNS's reload and its cache.
	reloadTimeout = 3 * time.Minute
	// cleanAnswers in a row make it likely that every replica of CoreDNS has been asked.
	cleanAnswers = 15
)

// Lookup resolves a name through the cluster's DNS.
type Lookup func(ctx context.Context, name string) ([]string, error)

// Cleanup stops the controller, strips its rules, and waits for CoreDNS to drop them.
// The chart runs it before anything is deleted, so that no name leads to a Service that is gone.
func Cleanup(ctx context.Context, api *rest.Config, s Settings, lookup Lookup, log *slog.Logger) error {
	cluster, err := kubernetes.NewForConfig(api)
	if err != nil {
		return err
	}
	if err := stopController(ctx, cluster, s.Namespace, log); err != nil {
		return err
	}
	old, changed, err := s.store(cluster).put(ctx, nil)
	if !changed {
		return client.IgnoreNotFound(err)
	}
	log.Info("stripped CoreDNS's rules")
	if _, block, marked := strings.Cut(old, beginMarker); marked {
		old = block
	}
	if err := awaitReload(ctx, lookup, divertedName(old)+".", s.rewriter().target()); err != nil {
		log.Warn("CoreDNS still uses the removed rules; restart CoreDNS", "error", err)
	}
	return ctx.Err()
}

func stopController(ctx context.Context, cluster kubernetes.Interface, namespace string, log *slog.Logger) error {
	deployments, patch := cluster.AppsV1().Deployments(namespace), []byte(`{"spec": {"replicas": 0}}`)
	_, err := deployments.Patch(ctx, controllerName, types.MergePatchType, patch, metav1.PatchOptions{}, "scale")
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("stop the controller: %w", err)
	}
	ownPods := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + controllerName}
	err = wait.PollUntilContextTimeout(ctx, pause, stopTimeout, true, func(ctx context.Context) (bool, error) {
		pods, err := cluster.CoreV1().Pods(namespace).List(ctx, ownPods)
		return err == nil && len(pods.Items) == 0, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		log.Warn("the controller's pod has not stopped, perhaps because its node is down; cleaning up anyway")
		return nil
	}
	return err
}

func awaitReload(ctx context.Context, lookup Lookup, name, proxy string) error {
	var diverted []string
	clean := 0
	return wait.PollUntilContextTimeout(ctx, pause/2, reloadTimeout, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if len(diverted) == 0 {
			diverted, _ = lookup(ctx, proxy) // If it fails, it is asked again.
			return false, nil
		}
		got, _ := lookup(ctx, name) // Outside the cluster the name may not exist.
		if clean++; slices.ContainsFunc(got, func(address string) bool { return slices.Contains(diverted, address) }) {
			clean = 0
		}
		return clean >= cleanAnswers, nil
	})
}
