// Package controllers starts each of the platform's controllers in the pod that its chart makes.
package controllers

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	_ "golang.org/x/crypto/x509roots/fallback" // Our image has no authorities, and the operator may fetch charts.
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/controllers/bridge"
	"github.com/pilotlight/pilotlight/platform/controllers/ouroboros"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/controllers/securitygroup"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
)

// What the charts and these pods agree on.
const (
	probesAddress = ":8081"
	// drainTimeout leaves room, in the pods' 30 s of grace, for their pause before it.
	drainTimeout = 20 * time.Second
	webhookKeys  = "/etc/webhook/"
)

// RunOperator runs the Package operator until ctx ends. It takes its settings
// from the environment of the installer chart's pod.
func RunOperator(ctx context.Context, log *slog.Logger) error {
	api, apiErr := podCredentials()
	cluster, err := charts.ClusterFromEnv(os.Getenv)
	if err := cmp.Or(apiErr, err); err != nil {
		return err
	}
	library := charts.NewLibrary(charts.Builtin, cluster)
	library.MirrorToken = os.Getenv("PILOTLIGHT_MIRROR_TOKEN")
	return packages.Operator{API: api, Library: library, Log: log}.Run(ctx)
}

// RunBridge keeps one node's part of the bridge pod network in order until ctx
// ends. It takes its settings from the environment of the bridge chart's pod.
func RunBridge(ctx context.Context, log *slog.Logger) error {
	api, apiErr := podCredentials()
	settings, err := bridge.SettingsFromEnv(os.Getenv)
	if err := cmp.Or(apiErr, err); err != nil {
		return err
	}
	return bridge.Run(ctx, api, settings, log)
}

// RunOuroboros has CoreDNS lead the cluster's public names to the proxy, until ctx ends.
func RunOuroboros(ctx context.Context, log *slog.Logger) error {
	api, apiErr := podCredentials()
	settings, err := settingsFromEnv[ouroboros.Settings]()
	if err := cmp.Or(apiErr, err); err != nil {
		return err
	}
	probes, err := net.Listen("tcp", probesAddress)
	if err != nil {
		return err
	}
	return ouroboros.RunController(ctx, api, settings, probes, log)
}

// RunOuroborosCleanup undoes what [RunOuroboros] has done.
func RunOuroborosCleanup(ctx context.Context, log *slog.Logger) error {
	api, apiErr := podCredentials()
	settings, err := settingsFromEnv[ouroboros.Settings]()
	if err := cmp.Or(apiErr, err); err != nil {
		return err
	}
	return ouroboros.Cleanup(ctx, api, settings, net.DefaultResolver.LookupHost, log)
}

// RunOuroborosProxy passes pods' connections on to the ingress with a PROXY header, until ctx ends.
func RunOuroborosProxy(ctx context.Context, log *slog.Logger) error {
	settings, err := settingsFromEnv[struct {
		HTTP, HTTPS string
		Header      bool
	}]()
	if err != nil {
		return err
	}
	plain, plainErr := net.ListenTCP("tcp", &net.TCPAddr{Port: 8080})
	secure, secureErr := net.ListenTCP("tcp", &net.TCPAddr{Port: 8443})
	probes, err := net.Listen("tcp", probesAddress)
	if err := errors.Join(plainErr, secureErr, err); err != nil {
		return err
	}
	routes := []ouroboros.Route{{Listener: plain, Target: settings.HTTP}, {Listener: secure, Target: settings.HTTPS}}
	return (&ouroboros.Proxy{Routes: routes, Header: settings.Header, Drain: drainTimeout, Log: log}).Run(ctx, probes)
}

// RunSecurityGroups runs a replica of the SecurityGroup controller and its webhook until ctx ends.
func RunSecurityGroups(ctx context.Context, log *slog.Logger) error {
	api, apiErr := podCredentials()
	settings, err := settingsFromEnv[struct{ Namespace string }]()
	if err := cmp.Or(apiErr, err); err != nil {
		return err
	}
	pod, podErr := os.Hostname()
	keys, err := tls.LoadX509KeyPair(webhookKeys+"tls.crt", webhookKeys+"tls.key")
	if err := errors.Join(podErr, err); err != nil {
		return err
	}
	webhook, webhookErr := tls.Listen("tcp", ":9443", &tls.Config{Certificates: []tls.Certificate{keys}})
	probes, err := net.Listen("tcp", probesAddress)
	if err := errors.Join(webhookErr, err); err != nil {
		return err
	}
	return securitygroup.Run(ctx, securitygroup.Options{
		API: api, Namespace: settings.Namespace, Identity: pod, Webhook: webhook, Probes: probes, Log: log,
	})
}

// podCredentials never falls back to a kubeconfig, so a controller started by
// hand cannot change a workstation's routes or its owner's cluster.
func podCredentials() (*rest.Config, error) {
	api, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("a controller runs only in the pod that its chart makes: %w", err)
	}
	api.QPS = -1 // the server's priority and fairness does the throttling
	return api, nil
}

// settingsFromEnv reads what a chart has put in its pod's environment.
func settingsFromEnv[T any]() (settings T, err error) {
	if err := json.Unmarshal([]byte(os.Getenv("PILOTLIGHT_SETTINGS")), &settings); err != nil {
		return settings, fmt.Errorf("a controller runs only in the pod that its chart makes: PILOTLIGHT_SETTINGS: %w", err)
	}
	return settings, nil
}
