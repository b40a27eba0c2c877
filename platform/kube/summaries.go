package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/platform/controllers/packages"
)

// A summary names each field that it takes from an object, so that nothing else can reach a support bundle:
// no annotation, no environment variable, no argument and no chart's values.

const (
	maxSummaries    = 10_000
	summaryPageSize = 250
)

// Summaries are of the objects of one kind. After an error they hold those that had been read.
type Summaries[T any] struct {
	Items []T `json:"items"`
	// Truncated is true if there were more than the limit.
	Truncated bool `json:"truncated,omitempty"`
}

// NodeSummary is a Node without its annotations and images.
type NodeSummary struct {
	Name          string            `json:"name"`
	Created       time.Time         `json:"created"`
	Labels        map[string]string `json:"labels,omitempty"`
	Unschedulable bool              `json:"unschedulable,omitempty"`
	Taints        []corev1.Taint    `json:"taints,omitempty"`
	PodCIDRs      []string          `json:"podCIDRs,omitempty"`
	Status        corev1.NodeStatus `json:"status"`
}

// PodSummary is a pod's status, without what its containers wrote as they ended.
type PodSummary struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Node      string           `json:"node,omitempty"`
	Created   time.Time        `json:"created"`
	Deleted   *metav1.Time     `json:"deleted,omitempty"`
	Status    corev1.PodStatus `json:"status"`
}

// EventSummary is an Event, at the last time that it happened.
type EventSummary struct {
	Time      time.Time `json:"time"`
	Type      string    `json:"type"`
	Reason    string    `json:"reason"`
	Namespace string    `json:"namespace,omitempty"`
	Object    string    `json:"object"`
	Count     int32     `json:"count,omitempty"`
	Message   string    `json:"message"`
}

// PackageSummary is a Package without its values and patches.
type PackageSummary struct {
	Name       string                 `json:"name"`
	Variant    string                 `json:"variant"`
	Generation int64                  `json:"generation"`
	Status     packages.PackageStatus `json:"status"`
}

// CheckReachable returns nil if the API can read from etcd.
func (c *Cluster) CheckReachable(ctx context.Context) error {
	_, err := c.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
	return err
}

// NodeSummaries lists the Nodes.
func (c *Cluster) NodeSummaries(ctx context.Context) (Summaries[NodeSummary], error) {
	return summarise(ctx, c, "/api/v1/nodes", func(n corev1.Node) (NodeSummary, bool) {
		n.Status.Images = nil
		return NodeSummary{n.Name, n.CreationTimestamp.UTC(), n.Labels, n.Spec.Unschedulable, n.Spec.Taints, n.Spec.PodCIDRs, n.Status}, true
	})
}

// PodSummaries lists the pods of every namespace.
func (c *Cluster) PodSummaries(ctx context.Context) (Summaries[PodSummary], error) {
	return summarise(ctx, c, "/api/v1/pods", func(p corev1.Pod) (PodSummary, bool) {
		for _, container := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses) {
			for _, ended := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
				if ended != nil {
					ended.Message = "" // It may be the end of the container's log.
				}
			}
		}
		return PodSummary{p.Namespace, p.Name, p.Spec.NodeName, p.CreationTimestamp.UTC(), p.DeletionTimestamp, p.Status}, true
	})
}

// EventSummaries lists the Events that last happened at since or later, oldest first.
func (c *Cluster) EventSummaries(ctx context.Context, since time.Time) (Summaries[EventSummary], error) {
	events, err := summarise(ctx, c, "/api/v1/events", func(e corev1.Event) (EventSummary, bool) {
		last := e.CreationTimestamp.Time
		if e.Series != nil {
			last, e.Count = e.Series.LastObservedTime.Time, e.Series.Count
		} else if !e.LastTimestamp.IsZero() {
			last = e.LastTimestamp.Time
		}
		about := e.InvolvedObject
		return EventSummary{last.UTC(), e.Type, e.Reason, about.Namespace, about.Kind + "/" + about.Name, e.Count, e.Message}, !last.Before(since)
	})
	slices.SortStableFunc(events.Items, func(a, b EventSummary) int { return a.Time.Compare(b.Time) })
	return events, err
}

// PackageSummaries lists the Packages. It fails before the first push of the platform chart.
func (c *Cluster) PackageSummaries(ctx context.Context) (Summaries[PackageSummary], error) {
	return summarise(ctx, c, "/apis/cozystack.io/v1alpha1/packages", func(p packages.Package) (PackageSummary, bool) {
		return PackageSummary{p.Name, p.Variant(), p.Generation, p.Status}, true
	})
}

// summarise holds one page of whole objects at a time.
func summarise[Object, Summary any](
	ctx context.Context, c *Cluster, path string, convert func(Object) (_ Summary, keep bool),
) (all Summaries[Summary], err error) {
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []Object        `json:"items"`
		}
		body, err := c.client.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").
			Param("limit", strconv.Itoa(summaryPageSize)).Param("continue", next).MaxRetries(1).DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(body, &page)
		}
		if err != nil {
			return all, err
		}
		for _, object := range page.Items {
			if summary, keep := convert(object); keep && len(all.Items) < maxSummaries {
				all.Items = append(all.Items, summary)
			} else if keep {
				all.Truncated = true
			}
		}
		if next = page.Metadata.Continue; next == "" || all.Truncated {
			return all, nil
		}
	}
}
