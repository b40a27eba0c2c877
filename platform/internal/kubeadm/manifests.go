package kubeadm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// StampKey is the annotation whose change makes the kubelet restart a static pod.
// Unlike moving the manifest out and back, that cannot be cut short.
const StampKey = inventory.OwnRegistry + "/restarted"

// The static pods.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Etcd              = "etcd"
)

const (
	manifestDir = kubernetesDir + "manifests/"
	// pausedDir holds the manifests of a control plane that is stopped for a restore.
	pausedDir       = kubernetesDir + "paused/"
	etcdServersFlag = "--etcd-servers="
)

var staticPods = []string{Etcd, APIServer, ControllerManager, Scheduler}

func (n Node) manifest(name string) (pod corev1.Pod, err error) {
	if !slices.Contains(staticPods, name) {
		return pod, fmt.Errorf("%q is no part of a control plane", name)
	}
	text, err := os.ReadFile(n.Path(manifestDir + name + ".yaml"))
	if err == nil {
		err = yaml.Unmarshal(text, &pod)
	}
	return pod, err
}

// etcdServers points at the flag in a manifest, and is nil if there is none.
func etcdServers(pod corev1.Pod) *string {
	for _, container := range pod.Spec.Containers {
		for i, word := range container.Command {
			if strings.HasPrefix(word, etcdServersFlag) {
				return &container.Command[i]
			}
		}
	}
	return nil
}

// EtcdServers returns where the machine's API server looks for etcd, if it has one.
func (n Node) EtcdServers() string {
	pod, _ := n.manifest(APIServer)
	if flag := etcdServers(pod); flag != nil {
		return strings.TrimPrefix(*flag, etcdServersFlag)
	}
	return ""
}

func (n Node) restart(name string, step protocol.RefreshStep) error {
	pod, err := n.manifest(name)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, StampKey, step.Stamp)
	if flag := etcdServers(pod); flag != nil && step.EtcdServers != "" {
		*flag = etcdServersFlag + step.EtcdServers
	}
	return n.writeManifest(name, pod)
}

func (n Node) writeManifest(name string, pod corev1.Pod) error {
	text, err := yaml.Marshal(pod)
	if err != nil {
		return err
	}
	return n.Write(manifestDir+name+".yaml", text)
}

// Pause has the kubelet stop the control plane, until [Node.Resume].
func (n Node) Pause() error { return n.moveManifests(manifestDir, pausedDir) }

// Resume has the kubelet start a control plane that is paused.
func (n Node) Resume() error { return n.moveManifests(pausedDir, manifestDir) }

func (n Node) moveManifests(from, to string) error {
	if err := os.MkdirAll(n.Path(to), 0o700); err != nil {
		return err
	}
	for _, name := range staticPods {
		err := os.Rename(filepath.Join(n.Path(from), name+".yaml"), filepath.Join(n.Path(to), name+".yaml"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return n.sync()
}
