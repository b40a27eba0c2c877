package node

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/staticpod"
)

const (
	// podTimeout is kubeadm's own for a control plane's pod. An API server may take a minute just to stop.
	podTimeout = 5 * time.Minute
	// maxRestarts ends the wait sooner for a program that exits at once, as it does on a flag that it does not know.
	maxRestarts = 2
	// kubeletTime is ample for a kubelet to read its settings, and exit if it cannot use them.
	kubeletTime = 5 * time.Second
)

func (h Host) checkKubeletStays(ctx context.Context) error {
	process := func() string {
		id, _ := h.Run(ctx, "systemctl", "show", "--value", "--property", "MainPID", "kubelet")
		return strings.TrimSpace(string(id))
	}
	first := process()
	if time.Sleep(kubeletTime); first != "0" && first == process() {
		return nil
	}
	journal, _ := h.Run(ctx, "journalctl", "--lines=200", "--output=cat", "--identifier", "kubelet")
	return exits("the kubelet", string(journal))
}

var unknownFlag = regexp.MustCompile(`unknown flag: --[\w-]+`)

// exits keeps the log off the first line, which read-only callers see, since it may quote a secret.
func exits(program, log string) error {
	cause := lastError(log)
	return fmt.Errorf("%s exits: %s\n%s", program, cmp.Or(unknownFlag.FindString(cause), "its last words are on the machine's timeline"), cause)
}

// podLogDirs has a directory for each pod that has run. A new manifest makes a new pod.
func (h Host) podLogDirs() []string {
	dirs, _ := filepath.Glob(h.Path("/var/log/pods/kube-system_*"))
	return dirs
}

func (h Host) awaitPods(ctx context.Context, step protocol.ReconfigureStep, names, earlierPods []string) error {
	config, err := clientcmd.BuildConfigFromFlags("", h.Path(protocol.KubernetesDir+"admin.conf"))
	if err != nil {
		return err
	}
	config.Timeout = 3 * time.Second
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(podTimeout); ; time.Sleep(time.Second) {
		err := staticpod.Restarted(ctx, client, step.Node, step.Stamp, names)
		if err == nil {
			return nil
		}
		for _, name := range names {
			if restarts, log := h.restartsOf(name, step.Node, earlierPods); restarts >= maxRestarts && lastError(log) != "" {
				return exits(name, log)
			}
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return fmt.Errorf("its control plane is not Ready after %s: %w", podTimeout, err)
		}
	}
}

// restartsOf counts those of a new pod's container by the names of its logs, and returns the log of the last run that has ended.
func (h Host) restartsOf(name, node string, earlierPods []string) (restarts int, log string) {
	logs, _ := filepath.Glob(h.Path(fmt.Sprintf("/var/log/pods/kube-system_%s-%s_*/%[1]s/*.log", name, node)))
	for _, file := range logs {
		dir := filepath.Dir(file)
		if n, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(file), ".log")); n > restarts && !slices.Contains(earlierPods, filepath.Dir(dir)) {
			restarts, log = n, Host{Root: dir}.Read(fmt.Sprint(n-1, ".log"))
		}
	}
	return restarts, log
}

// lastError returns the line of a log that most likely names the cause, without the time and stream that containerd puts first.
func lastError(log string) (cause string) {
	for line := range strings.Lines(log) {
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 && strings.HasPrefix(fields[1], "std") {
			line = fields[3]
		}
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "Error") || strings.Contains(line, "command failed") || cause == "" {
			cause = line
		}
	}
	return fmt.Sprintf("%.400s", cause)
}
