package packages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// severity orders a release's unready pods. One that is still starting may
// only be waiting for another, as MetalLB's speaker does for its controller's Secret.
type severity int

const (
	podStarting severity = iota
	podFailing
	podUnschedulable
)

// podProblem is why a pod is not ready. The zero value means that nothing is known.
type podProblem struct {
	severity severity
	message  string
}

const crashLoopBackOff = "CrashLoopBackOff"

// containerFailures are the kubelet's reasons for a waiting container that time alone will not start.
var containerFailures = []string{
	crashLoopBackOff, "ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName",
	"CreateContainerConfigError", "CreateContainerError", "RunContainerError",
}

// namesFailedPod goes by Kubernetes' own reasons, which the messages of an older operator have too.
func namesFailedPod(message string) bool {
	return strings.Contains(message, corev1.PodReasonUnschedulable) ||
		slices.ContainsFunc(containerFailures, func(reason string) bool { return strings.Contains(message, reason) })
}

// worstPod returns the most severe problem among a workload's pods.
func worstPod(ctx context.Context, cluster client.Reader, workload *unstructured.Unstructured) (worst podProblem) {
	selector, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	if len(selector) == 0 {
		return podProblem{}
	}
	var pods corev1.PodList
	if err := cluster.List(ctx, &pods, client.InNamespace(workload.GetNamespace()), client.MatchingLabels(selector)); err != nil {
		return podProblem{message: "its pods cannot be listed: " + err.Error()}
	}
	for _, pod := range pods.Items {
		name := pod.Name
		if pod.Spec.NodeName != "" {
			name += " on " + pod.Spec.NodeName
		}
		for _, problem := range problemsOf(pod.Status) {
			if worst.message == "" || problem.severity > worst.severity {
				worst = podProblem{problem.severity, fmt.Sprintf("pod %s: %s", name, problem.message)}
			}
		}
	}
	return worst
}

func problemsOf(pod corev1.PodStatus) (problems []podProblem) {
	add := func(s severity, message string) { problems = append(problems, podProblem{s, message}) }
	for _, c := range slices.Concat(pod.InitContainerStatuses, pod.ContainerStatuses) {
		waiting, exited := c.State.Waiting, c.State.Terminated
		switch {
		case waiting != nil && waiting.Reason == crashLoopBackOff && c.LastTerminationState.Terminated != nil:
			add(podFailing, describeCrash(c.Name, c.LastTerminationState.Terminated))
		case exited != nil && exited.ExitCode != 0 && c.RestartCount > 0:
			add(podFailing, describeCrash(c.Name, exited))
		case waiting != nil && slices.Contains(containerFailures, waiting.Reason):
			add(podFailing, withDetail(waiting.Reason, waiting.Message))
		case waiting != nil:
			add(podStarting, withDetail(waiting.Reason, waiting.Message))
		case c.State.Running != nil && !c.Ready:
			add(podStarting, "container "+c.Name+" runs but is not ready; see its log")
		}
	}
	for _, c := range pod.Conditions {
		switch {
		case c.Status != corev1.ConditionFalse:
		case c.Type == corev1.PodScheduled:
			add(podUnschedulable, withDetail(cmp.Or(c.Reason, corev1.PodReasonUnschedulable), c.Message))
		case c.Type == corev1.PodReady:
			add(podStarting, withDetail(cmp.Or(c.Reason, "not ready"), c.Message))
		}
	}
	return problems
}

// describeCrash reads the same whether the kubelet shows the exit or the back-off that follows it.
// It leaves out the container's output, since read-only callers see a Package's message.
func describeCrash(container string, exit *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("container %s keeps crashing (%s), last with exit code %d; see its log", container, crashLoopBackOff, exit.ExitCode)
}

func withDetail(reason, detail string) string {
	if detail == "" {
		return reason
	}
	return reason + ": " + detail
}
