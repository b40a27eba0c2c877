package securitygroup

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// stamp gives a new pod its lineage and its memberships, whatever its author wrote.
func (c *controller) stamp(ctx context.Context, request admission.Request) admission.Response {
	var pod metav1.PartialObjectMetadata
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	s, err := c.scopeOf(request.Namespace)
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}
	stamps, err := lineage(ctx, c.metadata, request.Namespace, &pod.ObjectMeta)
	if err != nil && len(s.attached) > 0 {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}

	labels := map[string]string{}
	maps.Copy(labels, pod.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, membershipPrefix) || key == managedLabel })
	if err == nil { // Otherwise it is stamped when the namespace gets its first group.
		maps.Copy(labels, stamps)
	}
	for key := range s.corrections(labels) {
		labels[key] = ""
	}
	if err := c.keepsItsOwner(ctx, request.Namespace, &pod.ObjectMeta, labels); err != nil {
		return admission.Denied(err.Error())
	}
	c.metrics.stamped.Inc()
	return admission.Patched("", set("/metadata/labels", labels))
}
