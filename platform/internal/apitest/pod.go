package apitest

import (
	"context"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Background calls run until the test ends, and then expects it to return nil.
// Call it after Start, so that run ends before the server does.
func Background(t testing.TB, run func(context.Context) error) {
	t.Helper()
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context()); err != nil {
			t.Errorf("in the background: %v", err)
		}
	})
	t.Cleanup(running.Wait)
}

// Getenv looks variables up as the pod's first container would on a node.
func Getenv(pod corev1.PodSpec, node string) func(string) string {
	env := map[string]string{}
	for _, v := range pod.Containers[0].Env {
		env[v.Name] = v.Value
		if from := v.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "spec.nodeName" {
			env[v.Name] = node
		}
	}
	return func(name string) string { return env[name] }
}
