package kube

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

var servingRequests = metav1.ListOptions{FieldSelector: "spec.signerName=" + certificatesv1.KubeletServingSignerName}

// ApproveKubelets approves each kubelet's request for a serving certificate that
// names nothing but its own Node, and addresses that addressesOf gives it. For a
// Node that is not the rack's, that returns none. Other requests are left pending,
// for anyone else to judge. The reason for that, or for a failed approval, is returned by the Node's name.
func (c *Cluster) ApproveKubelets(ctx context.Context, addressesOf func(node string) []netip.Addr) (pending map[string]error, err error) {
	requests := c.client.CertificatesV1().CertificateSigningRequests()
	list, err := requests.List(ctx, servingRequests)
	if err != nil {
		return nil, err
	}
	pending = map[string]error{}
	for _, request := range list.Items {
		node, isNode := strings.CutPrefix(request.Spec.Username, "system:node:")
		if !isNode || len(request.Status.Conditions) > 0 {
			continue
		}
		if err := vetServing(request.Spec, node, addressesOf(node)); err != nil {
			pending[node] = err
			continue
		}
		request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
			Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue,
			Reason: "InInventory", Message: "Pilotlight knows this machine, by these addresses.",
		}}
		if _, err := requests.UpdateApproval(ctx, request.Name, &request, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
			return pending, lifecycle.ErrConflict
		} else if err != nil {
			pending[node] = fmt.Errorf("the request cannot be approved: %w", err)
		}
	}
	return pending, nil
}

// vetServing leaves the usages, and the kinds of name, to the signer's own rules.
func vetServing(spec certificatesv1.CertificateSigningRequestSpec, node string, addrs []netip.Addr) error {
	block, _ := pem.Decode(spec.Request)
	if block == nil || len(addrs) == 0 {
		return errors.New("the request is from a machine that is not a node of the rack")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	if request.Subject.CommonName != spec.Username {
		return fmt.Errorf("the request has the common name %.80q", request.Subject.CommonName)
	}
	for _, name := range request.DNSNames {
		if name != node {
			return fmt.Errorf("the request asks for the name %.80q", name)
		}
	}
	for _, ip := range request.IPAddresses {
		if addr, _ := netip.AddrFromSlice(ip); !slices.Contains(addrs, addr.Unmap()) {
			return fmt.Errorf("the request asks for %s, which is not the machine's address", ip)
		}
	}
	return nil
}
