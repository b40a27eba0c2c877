package kube

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

func TestOnlyTheRacksOwnKubeletsAreApproved(t *testing.T) {
	c := newTestCluster(t)
	cluster := &Cluster{api: c.api, client: c.client}
	for i, tc := range []struct{ user, subject, name, ip, refusal string }{
		{"w1", "w1", "w1", "192.0.2.21", ""},
		{"stranger", "stranger", "stranger", "192.0.2.21", "not a node of the rack"},
		{"w1", "w2", "w1", "192.0.2.21", "has the common name"},
		{"w1", "w1", "kubernetes.default", "192.0.2.21", "asks for the name"},
		{"w1", "w1", "w1", "192.0.2.10", "which is not the machine's"},
	} {
		subject := &pkix.Name{CommonName: "system:node:" + tc.subject, Organization: []string{"system:nodes"}}
		request, err := cert.MakeCSR(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), subject, []string{tc.name},
			[]net.IP{net.ParseIP(tc.ip)})
		c.must(err)
		kubelet := rest.CopyConfig(c.api)
		kubelet.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + tc.user, Groups: []string{"system:masters"}}
		requests := kubernetes.NewForConfigOrDie(kubelet).CertificatesV1().CertificateSigningRequests()
		_, err = requests.Create(t.Context(), &certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)},
			Spec: certificatesv1.CertificateSigningRequestSpec{
				Request: request, SignerName: certificatesv1.KubeletServingSignerName,
				Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
			},
		}, metav1.CreateOptions{})
		c.must(err)

		pending, err := cluster.ApproveKubelets(t.Context(), func(node string) []netip.Addr {
			return map[string][]netip.Addr{"w1": {netip.MustParseAddr("192.0.2.21")}}[node]
		})
		c.must(err)
		judged, err := requests.Get(t.Context(), fmt.Sprint(i), metav1.GetOptions{})
		c.must(err)
		if approved := len(judged.Status.Conditions) > 0; approved != (tc.refusal == "") || !strings.Contains(fmt.Sprint(pending[tc.user]), tc.refusal) {
			t.Errorf("%+v: approved: %v, with %v", tc, approved, pending)
		}
	}
}
