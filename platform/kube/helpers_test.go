package kube

import (
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

// testCluster is a cluster that starts out empty.
type testCluster struct {
	*testing.T
	api    *rest.Config
	client *kubernetes.Clientset
}

func newTestCluster(t *testing.T) testCluster {
	t.Helper()
	api := apitest.Start(t)
	return testCluster{t, api, kubernetes.NewForConfigOrDie(api)}
}

func (c testCluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}
