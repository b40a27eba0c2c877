package kube

import (
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

// pushTarget is a cluster that starts out empty.
type pushTarget struct {
	*testing.T
	api    *rest.Config
	client *kubernetes.Clientset
}

func newPushTarget(t *testing.T) pushTarget {
	t.Helper()
	api := apitest.Start(t)
	return pushTarget{t, api, kubernetes.NewForConfigOrDie(api)}
}

func (c pushTarget) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}
