package node

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAnUnfinishedAttemptIsReset(t *testing.T) {
	const badPatch = protocol.PatchDir + "etcd.yaml"
	var ran []string
	var fail error
	n := Host{Root: t.TempDir()}
	n.Run = func(_ context.Context, program string, args ...string) ([]byte, error) {
		if program != "kubeadm" {
			return nil, nil
		}
		if ran = append(ran, args[0]); args[0] == "reset" {
			return nil, errors.Join(os.RemoveAll(n.Path("etc/kubernetes/pki")), os.Remove(n.Path(kubeletConfig)))
		}
		if !n.Has(protocol.KubernetesDir+"pki/etcd/ca.key") || !n.Has(configFile) {
			t.Error("kubeadm ran without its files")
		}
		return nil, errors.Join(n.Write(kubeletConfig, nil), fail)
	}
	step := protocol.KubeadmStep{Files: map[string][]byte{"pki/etcd/ca.key": nil, badPatch: nil}}

	fail = errors.New("cut short")
	if err := n.bootstrap(t.Context(), step, "init"); err == nil || n.InCluster() {
		t.Fatalf("after a failure: %v, in a cluster: %v", err, n.InCluster())
	}
	fail = nil
	delete(step.Files, badPatch)
	if must(t, n.bootstrap(t.Context(), step, "init")); n.Has(protocol.KubernetesDir + badPatch) {
		t.Error("a patch that has gone from the rack file is still applied")
	}
	if !n.InCluster() || n.Has(configFile) {
		t.Errorf("in a cluster: %v; the config is left: %v", n.InCluster(), n.Has(configFile))
	}
	if err := n.bootstrap(t.Context(), step, "init"); err == nil || !slices.Equal(ran, []string{"init", "reset", "init"}) {
		t.Errorf("ran %v, and then %v", ran, err)
	}

	byHand := Host{Root: t.TempDir()}
	must(t, byHand.Write(kubeletConfig, nil))
	if !byHand.InCluster() {
		t.Error("a cluster that someone else joined could be reset")
	}
}

func TestOnlyAControlPlanesKubeletIsRestartedAfterItsJoin(t *testing.T) {
	for name, want := range map[string]bool{"manifests/kube-apiserver.yaml": true, "discovery.conf": false} {
		var restarted bool
		n := Host{Root: t.TempDir(), Run: func(_ context.Context, _ string, args ...string) ([]byte, error) {
			restarted = restarted || slices.Equal(args, []string{"restart", "kubelet"})
			return nil, nil
		}}
		if must(t, n.Join(t.Context(), protocol.KubeadmStep{Files: map[string][]byte{name: nil}})); restarted != want {
			t.Errorf("with %s: restarted: %t", name, restarted)
		}
	}
}
