package node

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

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	manifestDir = protocol.KubernetesDir + "manifests/"
	// pausedDir holds the manifests of a control plane that is stopped for a restore.
	pausedDir       = protocol.KubernetesDir + "paused/"
	etcdServersFlag = "--etcd-servers="
)

var staticPods = []string{protocol.EtcdPod, protocol.APIServerPod, protocol.ControllerManagerPod, protocol.SchedulerPod}

func (h Host) manifest(name string) (pod corev1.Pod, err error) {
	if !slices.Contains(staticPods, name) {
		return pod, fmt.Errorf("%q is no part of a control plane", name)
	}
	text, err := os.ReadFile(h.Path(manifestDir + name + ".yaml"))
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

// etcdServers returns where the machine's API server looks for etcd, if it has one.
func (h Host) etcdServers() string {
	pod, _ := h.manifest(protocol.APIServerPod)
	if flag := etcdServers(pod); flag != nil {
		return strings.TrimPrefix(*flag, etcdServersFlag)
	}
	return ""
}

func (h Host) restart(name string, step protocol.RefreshStep) error {
	pod, err := h.manifest(name)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, protocol.StampKey, step.Stamp)
	if flag := etcdServers(pod); flag != nil && step.EtcdServers != "" {
		*flag = etcdServersFlag + step.EtcdServers
	}
	return h.writeManifest(name, pod)
}

func (h Host) writeManifest(name string, pod corev1.Pod) error {
	text, err := yaml.Marshal(pod)
	if err != nil {
		return err
	}
	return h.Write(manifestDir+name+".yaml", text)
}

// MakeManifestDir is for workers, where kubeadm makes none, and the kubelet then logs an error every second.
func (h Host) MakeManifestDir() error { return os.MkdirAll(h.Path(manifestDir), 0o700) }

// moveManifests has the kubelet stop or start the control plane, by moving its manifests out of manifestDir or back.
func (h Host) moveManifests(from, to string) error {
	if err := os.MkdirAll(h.Path(to), 0o700); err != nil {
		return err
	}
	for _, name := range staticPods {
		err := os.Rename(filepath.Join(h.Path(from), name+".yaml"), filepath.Join(h.Path(to), name+".yaml"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return h.Sync()
}
