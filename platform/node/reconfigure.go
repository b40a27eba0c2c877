package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	// checkpointPath exists from before the first change until the new settings have worked, or the earlier ones are back.
	checkpointPath  = inventory.AgentStateDir + "/kubernetes-trial.json"
	kubeletSettings = "/var/lib/kubelet/config.yaml"
	apiServerPair   = protocol.KubernetesDir + "pki/apiserver"
	apiServerDir    = protocol.KubernetesDir + "pki/pilotlight/"
	renderDir       = "/run/pilotlight/rendered"
)

// kubeletStates record which cores and memory pods have. The kubelet refuses to start if its policies no longer fit them.
var kubeletStates = []string{"/var/lib/kubelet/cpu_manager_state", "/var/lib/kubelet/memory_manager_state"}

// Reconfigure has kubeadm write the machine's settings anew, and restarts what they change. If that
// does not come back, the earlier settings are restored. That needs no API server, and no appliance.
func (h Host) Reconfigure(ctx context.Context, step protocol.ReconfigureStep) error {
	if err := h.UndoReconfiguration(ctx); err != nil {
		return err
	}
	before, err := fileutil.TakeCheckpoint(h.Path(manifestDir+"*.yaml"), h.Path(apiServerPair+".*"), h.Path(apiServerDir+"*"),
		h.Path(protocol.KubernetesDir+protocol.PatchDir+"*"), h.Path(kubeletSettings))
	if err := cmp.Or(err, fileutil.SaveJSON(h.Path(checkpointPath), before)); err != nil {
		return err
	}
	if err := h.reconfigure(ctx, step, before); err != nil {
		ctx = context.WithoutCancel(ctx)
		if step.Drained {
			h.forgetKubeletStates(ctx)
		}
		if undoErr := h.UndoReconfiguration(ctx); undoErr != nil {
			return fmt.Errorf("the earlier settings cannot be restored: %w\nthe new ones had failed: %w", undoErr, err)
		}
		return fmt.Errorf("it has restored its earlier settings, since %w", err)
	}
	return cmp.Or(h.Sync(), os.Remove(h.Path(checkpointPath)), h.Sync())
}

// UndoReconfiguration restores the settings from before a [Host.Reconfigure] that has not succeeded, if there is one.
func (h Host) UndoReconfiguration(ctx context.Context) error {
	before, err := fileutil.LoadJSON[fileutil.Checkpoint](h.Path(checkpointPath))
	if before == nil {
		return err
	}
	// The kubelet may have backed off from the pods that failed, and a restart makes it look again at once.
	if err := cmp.Or(err, before.Restore(), h.Sync()); err != nil {
		return err
	}
	return errors.Join(os.Remove(h.Path(checkpointPath)), h.Systemctl(ctx, "restart", "kubelet"))
}

func (h Host) reconfigure(ctx context.Context, step protocol.ReconfigureStep, before fileutil.Checkpoint) error {
	defer os.RemoveAll(h.Path(renderDir))
	if err := cmp.Or(os.RemoveAll(h.Path(protocol.KubernetesDir+protocol.PatchDir)), h.writeAll(protocol.KubernetesDir, step.Files)); err != nil {
		return err
	}
	if err := h.reconfigureKubelet(ctx, step); err != nil || step.Node == "" {
		return err
	}
	if step.Certificate {
		// kubeadm keeps a certificate that exists. The API server loads the new one by itself.
		if err := errors.Join(os.RemoveAll(h.Path(apiServerPair+".crt")), os.RemoveAll(h.Path(apiServerPair+".key"))); err != nil {
			return err
		}
		if err := h.kubeadm(ctx, step.Config, "init", "phase", "certs", "apiserver"); err != nil {
			return err
		}
	}
	if step.Etcd {
		if err := h.replacePods(ctx, step, []string{protocol.EtcdPod}, "", "etcd", "local"); err != nil {
			return err
		}
	}
	var reread string
	for name, content := range step.Files {
		if name = protocol.KubernetesDir + name; strings.HasPrefix(name, apiServerDir) && !bytes.Equal(before.Entries[h.Path(name)].Content, content) {
			reread = protocol.APIServerPod // It reads its files only at its start.
		}
	}
	return h.replacePods(ctx, step, protocol.RestartedPods, reread, "control-plane", "all")
}

// render has a phase of kubeadm write its files to renderDir, and change nothing.
func (h Host) render(ctx context.Context, config string, phase ...string) error {
	if err := errors.Join(os.MkdirAll(h.Path(renderDir), 0o700), h.Write(configFile, []byte(config))); err != nil {
		return err
	}
	defer os.Remove(h.Path(configFile))
	args := append([]string{"KUBEADM_INIT_DRYRUN_DIR=" + h.Path(renderDir), "kubeadm", "init", "phase"}, phase...)
	_, err := h.Run(ctx, "env", append(args, "--dry-run", "--config", h.Path(configFile))...)
	return err
}

func (h Host) reconfigureKubelet(ctx context.Context, step protocol.ReconfigureStep) error {
	if err := h.render(ctx, step.Config, "kubelet-start"); err != nil {
		return err
	}
	settings, err := os.ReadFile(h.Path(path.Join(renderDir, path.Base(kubeletSettings))))
	if err != nil || h.Read(kubeletSettings) == strings.TrimSpace(string(settings)) {
		return err
	}
	if step.Drained {
		h.forgetKubeletStates(ctx)
	}
	if err := cmp.Or(h.write(kubeletSettings, settings, 0o644), h.Systemctl(ctx, "restart", "kubelet")); err != nil {
		return err
	}
	return h.checkKubeletStays(ctx)
}

func (h Host) forgetKubeletStates(ctx context.Context) {
	// It would write them again as it stops. The restart that follows starts it.
	_ = h.Systemctl(ctx, "stop", "kubelet")
	for _, name := range kubeletStates {
		_ = os.Remove(h.Path(name))
	}
}

// replacePods writes the manifests that a phase of kubeadm would change, and that of forced, and waits for their pods.
func (h Host) replacePods(ctx context.Context, step protocol.ReconfigureStep, names []string, forced string, phase ...string) error {
	if err := h.render(ctx, step.Config, phase...); err != nil {
		return err
	}
	var replaced []string
	earlierPods := h.podLogDirs()
	for _, name := range names {
		var pod corev1.Pod
		present, err := h.manifest(name)
		if err := errors.Join(err, yaml.Unmarshal([]byte(h.Read(path.Join(renderDir, name+".yaml"))), &pod)); err != nil {
			return err
		} else if len(pod.Spec.Containers) == 0 {
			return fmt.Errorf("kubeadm has written no manifest for %s", name)
		}
		if delete(present.Annotations, protocol.StampKey); name != forced && equality.Semantic.DeepEqual(present, pod) {
			continue
		}
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, protocol.StampKey, step.Stamp)
		if err := h.writeManifest(name, pod); err != nil {
			return err
		}
		replaced = append(replaced, name)
	}
	return h.awaitPods(ctx, step, replaced, earlierPods)
}

// Upload has kubeadm update the cluster's ConfigMaps and add-ons.
func (h Host) Upload(ctx context.Context, step protocol.UploadStep) error {
	for _, phase := range []struct {
		due  bool
		name []string
	}{
		{step.Settings, []string{"upload-config", "all"}}, {step.Proxy, []string{"addon", "kube-proxy"}}, {step.DNS, []string{"addon", "coredns"}},
	} {
		if phase.due {
			if err := h.kubeadm(ctx, step.Config, append([]string{"init", "phase"}, phase.name...)...); err != nil {
				return err
			}
		}
	}
	return nil
}
