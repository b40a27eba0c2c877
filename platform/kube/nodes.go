package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
)

// ownedKey is the annotation that lists what a Node has from the rack file, so
// that what others have put there is never removed.
const ownedKey = inventory.OwnRegistry + "/owned"

// unexcludedKey is the annotation of a Node from which we took kubeadm's label, so that we put back no other.
const unexcludedKey = inventory.OwnRegistry + "/removed-load-balancer-exclusion"

type owned struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	// Taints are each a key and an effect.
	Taints []string `json:"taints,omitempty"`
}

// Nodes returns every Node by its name.
func (c *Cluster) Nodes(ctx context.Context) (map[string]lifecycle.Node, error) {
	list, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes, listed := map[string]lifecycle.Node{}, map[string]*corev1.Node{}
	for _, node := range list.Items {
		listed[node.Name] = &node
		nodes[node.Name] = lifecycle.Node{
			Name: node.Name, Created: node.CreationTimestamp.Time, Cordoned: metav1.HasAnnotation(node.ObjectMeta, cordonKey),
			Unschedulable: node.Spec.Unschedulable,
			BootID:        node.Status.NodeInfo.BootID, Kubelet: node.Status.NodeInfo.KubeletVersion, NotReady: CheckReady(node),
		}
	}
	c.listed.Store(&listed)
	return nodes, nil
}

// CheckReady returns nil if the Node is Ready, and else the reason.
func CheckReady(node corev1.Node) error {
	for _, condition := range node.Status.Conditions {
		switch {
		case condition.Type != corev1.NodeReady:
		case condition.Status == corev1.ConditionTrue:
			return nil
		default:
			return errors.New(condition.Message)
		}
	}
	return errors.New("the kubelet has not reported yet")
}

// conflictOr lets callers tell a conflict without client-go.
func conflictOr(err error) error {
	if apierrors.IsConflict(err) {
		return lifecycle.ErrConflict
	}
	return err
}

// DeleteNode does nothing if there is none of that name.
func (c *Cluster) DeleteNode(ctx context.Context, name string) error {
	err := c.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the Node: %w", err)
	}
	return nil
}

// Label gives a Node the labels, annotations and taints of its machine, and takes away those that it
// no longer has. It starts from the last list of [Cluster.Nodes], and fails if the Node has changed since.
func (c *Cluster) Label(ctx context.Context, rack *inventory.Rack, m inventory.Machine) (changed bool, err error) {
	listed := (*c.listed.Load())[m.Name]
	if listed == nil {
		return false, lifecycle.ErrConflict
	}
	node := listed.DeepCopy()
	// kubeadm gives every control plane this label, with an empty value, and MetalLB announces
	// nothing from a Node that has it. Another value is an admin's, and the rack file's comes back below.
	runsWorkloads := m.Has(inventory.ControlPlane) && (m.Has(inventory.Worker) || WorkersOf(rack) == NoWorkers)
	if value, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; runsWorkloads && excluded && value == "" {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, unexcludedKey, "true")
	}
	node = marked(node, rack.SettingsOf(m), rack.TaintsOf(m))
	if !runsWorkloads && metav1.HasAnnotation(node.ObjectMeta, unexcludedKey) {
		delete(node.Annotations, unexcludedKey)
		if !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
			node.Labels[corev1.LabelNodeExcludeBalancers] = ""
		}
	}
	if equality.Semantic.DeepEqual(node, listed) {
		return false, nil
	}
	_, err = c.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err == nil, conflictOr(err)
}

func marked(node *corev1.Node, settings inventory.Settings, taints []inventory.Taint) *corev1.Node {
	var before owned
	_ = json.Unmarshal([]byte(node.Annotations[ownedKey]), &before) // Unreadable, it owns nothing.
	now := owned{Labels: slices.Sorted(maps.Keys(settings.Labels)), Annotations: slices.Sorted(maps.Keys(settings.Annotations))}
	node.Labels = replaced(node.Labels, before.Labels, settings.Labels)
	node.Annotations = replaced(node.Annotations, before.Annotations, settings.Annotations)

	slot := func(t corev1.Taint) string { return t.Key + ":" + string(t.Effect) }
	for _, t := range taints {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
		now.Taints = append(now.Taints, slot(taint))
		if i := slices.IndexFunc(node.Spec.Taints, func(has corev1.Taint) bool { return has.MatchTaint(&taint) }); i >= 0 {
			node.Spec.Taints[i].Value = t.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return slices.Contains(before.Taints, slot(t)) && !slices.Contains(now.Taints, slot(t))
	})

	record, _ := json.Marshal(now)
	if node.Annotations[ownedKey] = string(record); string(record) == "{}" {
		delete(node.Annotations, ownedKey)
	}
	return node
}

func replaced(all map[string]string, old []string, current map[string]string) map[string]string {
	if all == nil {
		all = map[string]string{}
	}
	for _, key := range old {
		delete(all, key)
	}
	maps.Copy(all, current)
	return all
}

// WatchNodes calls notify whenever a Node or a kubelet's request changes, until the
// API ends the watch or ctx ends.
func (c *Cluster) WatchNodes(ctx context.Context, notify func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes, nodesErr := c.client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{})
	requests, err := c.client.CertificatesV1().CertificateSigningRequests().Watch(ctx, servingRequests)
	if err := errors.Join(nodesErr, err); err != nil {
		return err
	}
	defer nodes.Stop()
	defer requests.Stop()
	for open := true; open; notify() {
		select {
		case _, open = <-nodes.ResultChan():
		case _, open = <-requests.ResultChan():
		}
	}
	return nil
}

// WatchPackages is [Cluster.WatchNodes] for Packages. It fails before the first push of the platform chart.
func (c *Cluster) WatchPackages(ctx context.Context, notify func()) error {
	return packages.Watch(ctx, c.api, notify)
}
