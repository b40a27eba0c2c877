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

	"github.com/pilotlight/pilotlight/platform/controllers/ouroboros"
	"github.com/pilotlight/pilotlight/platform/controllers/securitygroup"
)

// What the charts and these pods agree on.
const (
	probesAddress = ":8081"
	// drainLimit leaves room, in the pods' 30 s of grace, for their pause before it.
	drainLimit  = 20 * time.Second
	webhookKeys = "/etc/webhook/"
)

// settingsFromEnv reads what a chart has put in its pod's environment.
func settingsFromEnv[T any]() (settings T, err error) {
	if err := json.Unmarshal([]byte(os.Getenv("PILOTLIGHT_SETTINGS")), &settings); err != nil {
		return settings, fmt.Errorf("a controller runs only in the pod that its chart makes: PILOTLIGHT_SETTINGS: %w", err)
	}
	return settings, nil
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
	return (&ouroboros.Proxy{Routes: routes, Header: settings.Header, Drain: drainLimit, Log: log}).Run(ctx, probes)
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
