package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/staticpod"
)

// These are ample on a rack's own network.
const (
	probeTimeout     = 3 * time.Second
	handshakeTimeout = 2 * time.Second
)

// Answers returns nil if the API is ready at one API server or balancer.
func (c *Cluster) Answers(ctx context.Context, at netip.AddrPort) error {
	own, err := c.credentials()
	if err != nil {
		return err
	}
	api := rest.CopyConfig(own.dial)
	api.Host, api.ServerName, api.Timeout = "https://"+at.String(), "kubernetes", probeTimeout
	connection, err := rest.HTTPClientFor(api)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(connection.Transport)
	client, err := kubernetes.NewForConfigAndClient(api, connection)
	if err != nil {
		return err
	}
	checks, err := client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
	if _, failed, found := strings.Cut(string(checks), "[-]"); found {
		name, _, _ := strings.Cut(failed, " ")
		return fmt.Errorf("the API at %s fails its readiness check %.100s", at, name)
	} else if err != nil {
		return fmt.Errorf("the API does not answer at %s: %w", at, err)
	}
	return nil
}

// UnreadyPods lists the pods that should be serving and are not, on a Node or, if node is empty, in the cluster.
func (c *Cluster) UnreadyPods(ctx context.Context, node string) (unready []lifecycle.UnreadyPod, err error) {
	list := func(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
		if node != "" {
			options.FieldSelector = "spec.nodeName=" + node
		}
		return c.client.CoreV1().Pods("").List(ctx, options)
	}
	err = EachItem(ctx, list, func(pod *corev1.Pod) {
		owner := cmp.Or(metav1.GetControllerOf(pod), &metav1.OwnerReference{Kind: "Pod", Name: pod.Name})
		// A graceful shutdown marks static pods as finished, until the kubelet starts them again.
		comesBack := owner.Kind == "Node" && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
		if !staticpod.IsReady(pod) && (comesBack || !finished(*pod)) && pod.DeletionTimestamp == nil && owner.Kind != "Job" {
			unready = append(unready, lifecycle.UnreadyPod{
				Name: pod.Namespace + "/" + pod.Name, Workload: pod.Namespace + "/" + owner.Kind + "/" + owner.Name,
				Node: pod.Spec.NodeName, Static: owner.Kind == "Node",
			})
		}
	})
	return unready, err
}

// Restarted returns nil once a Node's API server, and whatever else a
// refresh step has stamped with it, has come back Ready.
func (c *Cluster) Restarted(ctx context.Context, node, stamp string) error {
	return staticpod.Restarted(ctx, c.client, node, stamp, protocol.RestartedPods)
}
