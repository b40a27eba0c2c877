// Package securitygroup backs each SecurityGroup with a CiliumNetworkPolicy, and
// keeps the labels by which that policy finds its pods.
package securitygroup

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Cozystack's names.
const (
	markerLabel           = "sdn.cozystack.io/securitygroup"
	attachmentsAnnotation = "sdn.cozystack.io/attachments"
	finalizer             = "sdn.cozystack.io/securitygroup-membership"
	membershipPrefix      = "securitygroup.sdn.cozystack.io/"

	managedLabel = "internal.cozystack.io/managed-by-cozystack"
	groupLabel   = "apps.cozystack.io/application.group"
	kindLabel    = "apps.cozystack.io/application.kind"
	nameLabel    = "apps.cozystack.io/application.name"
)

// guardedLabel, on a namespace, makes the webhook fail closed there.
const guardedLabel = "sdn.cozystack.io/has-securitygroups"

var (
	groupsResource     = schema.GroupVersionResource{Group: "sdn.cozystack.io", Version: "v1alpha1", Resource: "securitygroups"}
	policiesResource   = schema.GroupVersionResource{Group: "cilium.io", Version: "v2", Resource: "ciliumnetworkpolicies"}
	podsResource       = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	namespacesResource = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
)

// securityGroup is as the chart's CRD describes it, which also validates it.
type securityGroup struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Attachments []application `json:"attachments"`
		Ingress     []ingressRule `json:"ingress"`
		Egress      []egressRule  `json:"egress"`
	} `json:"spec"`
	Status groupStatus `json:"status"`
}

type groupStatus struct {
	ObservedGeneration    int64              `json:"observedGeneration"`
	Members               int                `json:"members"`
	UnresolvedAttachments []application      `json:"unresolvedAttachments"`
	Conditions            []metav1.Condition `json:"conditions"`
}

// application is what the lineage labels say that a pod belongs to.
type application struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

func applicationOf(labels map[string]string) application {
	return application{labels[groupLabel], labels[kindLabel], labels[nameLabel]}
}

func (a application) withDefault() application {
	a.APIGroup = cmp.Or(a.APIGroup, "apps.cozystack.io")
	return a
}

func (a application) labels() map[string]string {
	return map[string]string{groupLabel: a.APIGroup, kindLabel: a.Kind, nameLabel: a.Name}
}

type ingressRule struct {
	FromApp  []application `json:"fromApp"`
	FromSG   []string      `json:"fromSG"`
	FromCIDR []string      `json:"fromCIDR"`
	ToPorts  []portRule    `json:"toPorts"`
}

type egressRule struct {
	ToApp   []application `json:"toApp"`
	ToSG    []string      `json:"toSG"`
	ToCIDR  []string      `json:"toCIDR"`
	ToFQDNs []fqdn        `json:"toFQDNs"`
	ToPorts []portRule    `json:"toPorts"`
}

type fqdn struct {
	MatchName    string `json:"matchName,omitempty"`
	MatchPattern string `json:"matchPattern,omitempty"`
}

type portRule struct {
	Ports []struct {
		Port     *intstr.IntOrString `json:"port"`
		Protocol string              `json:"protocol"`
	} `json:"ports"`
}
