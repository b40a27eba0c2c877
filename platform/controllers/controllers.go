// Package controllers starts each of the platform's controllers in the pod that its chart makes.
package controllers

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // Our image has no authorities, and the operator may fetch charts.
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/controllers/bridge"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
)

// RunOperator runs the Package operator until ctx ends. It takes its settings
// from the environment of the installer chart's pod.
func RunOperator(ctx context.Context, log *slog.Logger) error {
	api, err := podCredentials()
	if err != nil {
		return err
	}
	cluster, err := charts.ClusterFromEnv(os.Getenv)
	if err != nil {
		return err
	}
	library := charts.NewLibrary(charts.Builtin, cluster)
	library.MirrorToken = os.Getenv("PILOTLIGHT_MIRROR_TOKEN")
	return packages.Operator{API: api, Library: library, Log: log}.Run(ctx)
}

// RunBridge keeps one node's part of the bridge pod network in order until ctx
// ends. It takes its settings from the environment of the bridge chart's pod.
func RunBridge(ctx context.Context, log *slog.Logger) error {
	api, err := podCredentials()
	if err != nil {
		return err
	}
	settings, err := bridge.SettingsFromEnv(os.Getenv)
	if err != nil {
		return err
	}
	return bridge.Run(ctx, api, settings, log)
}

// podCredentials never falls back to a kubeconfig, so a controller started by
// hand cannot change a workstation's routes or its owner's cluster.
func podCredentials() (*rest.Config, error) {
	api, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("a controller runs only in the pod that its chart makes: %w", err)
	}
	return api, nil
}
