package kube

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/platform/controllers/packages"
)

// WatchNodes calls notify whenever a Node or a kubelet's request changes, until the
// API ends the watch or ctx ends.
func (c *Cluster) WatchNodes(ctx context.Context, notify func()) error {
	_, client, err := c.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes, nodesErr := client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{})
	requests, err := client.CertificatesV1().CertificateSigningRequests().Watch(ctx, servingRequests)
	if err := errors.Join(nodesErr, err); err != nil {
		return err
	}
	defer nodes.Stop()
	defer requests.Stop()
	for open := true; open; notify() {
		select {
		case _, open = <-nodes.ResultChan():
		case _, open = <-requests.ResultChan():
		}
	}
	return nil
}

// WatchPackages is [Cluster.WatchNodes] for Packages. It fails before the first push of the platform chart.
func (c *Cluster) WatchPackages(ctx context.Context, notify func()) error {
	api, err := c.API()
	if err != nil {
		return err
	}
	return packages.Watch(ctx, api, notify)
}
