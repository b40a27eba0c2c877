package reconcile

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/pilotlight/pilotlight/inventory"
)

func (f *fixture) notices() string { return strings.Join(f.Status().Notices, "\n") }

func (f *fixture) timeline(name string) string {
	entries, err := f.Store.Timeline(name)
	must(f.t, err)
	return fmt.Sprint(entries)
}

func TestAFailureThatIsRetriedIsReportedOnce(t *testing.T) {
	if !isolated(t, "etcd", "kube-apiserver") {
		return
	}
	f, ctx := newFixture(t), t.Context()
	root := f.startAPI()
	grant := func(name string, verbs ...string) {
		meta := metav1.ObjectMeta{Name: name}
		rule := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: verbs}
		_, err := root.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}},
			metav1.CreateOptions{})
		must(t, err)
		_, err = root.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "kubeadm:cluster-admins"}},
		}, metav1.CreateOptions{})
		must(t, err)
	}
	grant("read", "get", "list")
	_, err := root.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "w1", Annotations: map[string]string{inventory.OwnRegistry + "/cordoned": "true"}},
		Spec:       corev1.NodeSpec{Unschedulable: true},
	}, metav1.CreateOptions{})
	must(t, err)
	for _, node := range []string{"cp1", "w1"} {
		_, key, _ := ed25519.GenerateKey(nil)
		request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
			[]string{node}, nil)
		must(t, err)
		_, err = f.clientFor("system:node:"+node).CertificatesV1().CertificateSigningRequests().Create(ctx,
			&certificatesv1.CertificateSigningRequest{
				ObjectMeta: metav1.ObjectMeta{Name: node},
				Spec: certificatesv1.CertificateSigningRequestSpec{
					Request: request, SignerName: certificatesv1.KubeletServingSignerName,
					Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
				},
			}, metav1.CreateOptions{})
		must(t, err)
	}
	f.apply("address: 192.0.2.21", "address: 192.0.2.21, labels: {rack: a}")

	eventually(t, func() error {
		f.Pass(ctx)
		if !f.Status().Cluster.Ready {
			return fmt.Errorf("%+v", f.Status().Cluster)
		}
		return nil
	})
	for range 3 {
		f.Pass(ctx)
	}
	failures := []string{"cannot uncordon", "gets no serving certificate", "cannot set its Node's labels"}
	for _, failure := range failures {
		if timeline := f.timeline("w1"); strings.Count(timeline, failure) != 1 || !strings.Contains(timeline, "forbidden") {
			t.Errorf("want %q once on the timeline: %s", failure, timeline)
		}
		if !strings.Contains(f.notices(), failure) {
			t.Errorf("want %q among the notices: %s", failure, f.notices())
		}
	}
	if log := f.logged.String(); strings.Count(log, "cannot uncordon") != 1 || strings.Count(log, "gets no serving certificate") != 2 {
		t.Errorf("want each failure once in the log:\n%s", log)
	}

	f.Store.NoteCall("cp2")
	if cp2, _ := f.Store.View("cp2"); cp2.Status.Stale != "" {
		t.Errorf("its agent calls and its Node has been checked, yet it is %+v", cp2.Status)
	}

	grant("write", "*")
	eventually(t, func() error {
		f.Pass(ctx)
		if strings.Contains(f.notices(), "w1") {
			return fmt.Errorf("the notices stay: %s", f.notices())
		}
		return nil
	})
}

func TestAStackedMemberOfEtcdThatIsDownIsReported(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	f.call("cp1")
	f.Pass(t.Context())
	if !strings.Contains(f.notices(), "cp1: its etcd member is not healthy") {
		t.Errorf("got the notices %q", f.notices())
	}
}

func TestNoPackageIsReadyWhileTheAPIDoesNotAnswer(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	f.platform = fixedStatus{status: inventory.PlatformStatus{
		Deployed: true, Packages: []inventory.PackageStatus{{Name: inventory.NetworkingPackage, Ready: true}},
	}}
	f.Store.NoteNodesChecked(true)
	f.Store.NoteCall("w1")
	f.Pass(t.Context())
	if got := f.Status().Platform; got.Deployed || len(got.Packages) > 0 {
		t.Errorf("got %+v", got)
	}
	if w1, _ := f.Store.View("w1"); w1.Status.Stale != inventory.StaleUnknown {
		t.Errorf("got %+v", w1.Status)
	}
}
