package scenario

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"embed"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

//go:embed reconfigure/*
var reconfigureFiles embed.FS

// changes are those of the scenario reconfigure.
type changes struct {
	r      *rack.Rack
	listed []rack.Machine
}

func (c changes) file(name string) string {
	text, _ := reconfigureFiles.ReadFile("reconfigure/" + name)
	return strings.NewReplacer("$KEY", c.r.Key.Public(), "$GREETER", standin.GreeterVersion).Replace(string(text))
}

func (c changes) writeSnippet(name string, oldNew ...string) error {
	return succeeds(c.r.WriteFile("site.bu", strings.NewReplacer(oldNew...).Replace(c.file(name))))
}

func (c changes) allShow(ctx context.Context, want, script string) error {
	return each(c.listed, func(m rack.Machine) error { return awaitOutput(ctx, c.r, m, 20*time.Second, want, script) })
}

func (c changes) installedOnce(ctx context.Context) error {
	statuses, err := c.r.MachineStatuses(ctx)
	return errors.Join(err, each(c.listed, func(m rack.Machine) error { return prints("1")(fmt.Sprint(statuses[m.Name].Installs), nil) }))
}

const mirror = `mirrors: ["http://192.0.2.1:5999"]`

func (c changes) quietOnes(ctx context.Context) error {
	err := errors.Join(c.writeSnippet("before.bu", "inline: first", "inline: second"),
		c.r.Edit(rack.AddSections("containerd: {registries: {registry.example.com: {"+mirror+"}}}")))
	if err != nil {
		return err
	}
	return inOrder(
		func() error { return says(inPlace, "butane", "mirrors")(apply(ctx, c.r)) },
		func() error {
			return c.allShow(ctx, "second\n1", "awk 1 /etc/site/note; grep -c 5999 /etc/containerd/certs.d/registry.example.com/hosts.toml")
		},
		func() error {
			return rack.Eventually(ctx, 20*time.Second, func(ctx context.Context) error {
				return changesNothing(apply(ctx, c.r, "--dry-run", "--exit-code"))
			})
		},
	)
}

func (c changes) applyTheRest(ctx context.Context, workers []rack.Machine) error {
	_, ofCluster, _ := strings.Cut(strings.ReplaceAll(clusterSettings, "$SAN", extraSAN), "\n") // The balancer stays.
	edits := []rack.Edit{
		{Old: "  encryptAtRest: false\n", New: ""},
		{Old: "  kubelet:\n", New: "  kubelet:\n    containerLogMaxFiles: 7\n"},
		{Old: "  kubeProxy:\n", New: "  kubeProxy:\n    metricsBindAddress: 127.0.0.1:10299\n"},
		{Old: "dns: [192.0.2.1]", New: "dns: [192.0.2.1, 192.0.2.53]\n      ntp: [192.0.2.123]"},
		{Old: mirror, New: mirror + ", username: site, password: secret"},
		rack.AddToKubernetes(ofCluster + "\noidc: {issuerURL: 'https://192.0.2.1:9443', clientID: lab}"),
		rack.AddSections(c.file("after.yaml")),
		rack.AddLines(c.listed[0], "interfaces: {boot: {addresses: [198.51.100.11/24]}}"),
	}
	for _, m := range workers {
		edits = append(edits, rack.AddLines(m, "groups: [workers]"))
	}
	authority, err := serveSite(ctx)
	if err := errors.Join(err, succeeds(c.r.WriteFile("site-ca.pem", authority)), c.writeSnippet("after.bu"), c.r.Edit(edits...)); err != nil {
		return err
	}
	diff, err := apply(ctx, c.r)
	return errors.Join(
		says("with a service restart", "certSANs", "oidc", "encryptAtRest", "kubelet.maxPods", "proxy.http", "password", "trustedCAs", ".dns", "butane")(diff, err),
		says("with a drain and a reboot", "sysexts.greeter", "mtu", "butane")(diff, err),
	)
}

func (c changes) clusterHasThem(ctx context.Context, planes []rack.Machine) error {
	r := c.r
	configMap := func(name string) (string, error) {
		return r.Kubectl(ctx, "get", "configmap", name, "--namespace=kube-system", "--output=jsonpath={.data}")
	}
	return errors.Join(
		certificatesHaveSAN(ctx, r, planes), componentsAreConfigured(ctx, r, planes), ciphersAreLimited(ctx, r), eventsAreLimited(ctx, r),
		prints("true")(secretIsEncrypted(ctx, r, planes[0], "early")), secretIsSealed(ctx, r, stackedData, planes), secretIsAudited(ctx, r, planes),
		contains(extraSAN)(configMap("kubeadm-config")), contains("containerLogMaxFiles: 7")(configMap("kubelet-config")),
		each(planes, func(m rack.Machine) error {
			return contains("--oidc-client-id=lab")(r.SSH(ctx, m, "pgrep --list-full kube-apiserver"))
		}),
		each(c.listed, func(m rack.Machine) error {
			return errors.Join(
				contains(`"containerLogMaxFiles":7`)(r.Kubectl(ctx, "get", "--raw=/api/v1/nodes/"+m.Name+"/proxy/configz")),
				awaitOutput(ctx, r, m, time.Minute, "iptables", "curl --silent 127.0.0.1:10299/proxyMode"),
			)
		}),
	)
}

// secretIsEncrypted reads what etcd holds now. Its files may have earlier revisions too.
func secretIsEncrypted(ctx context.Context, r *rack.Rack, m rack.Machine, name string) (string, error) {
	value, err := r.SSH(ctx, m, `sudo env --chdir=/etc/kubernetes/pki/etcd curl --silent --fail --cacert ca.crt`+
		` --cert healthcheck-client.crt --key healthcheck-client.key https://127.0.0.1:2379/v3/kv/range`+
		` --data "{\"key\": \"$(printf /registry/secrets/default/`+name+` | base64)\"}" | grep -o '"value":"[^"]*' | cut -c10- | base64 -d | head -c7 | tr -d '\0'`)
	if err == nil && !strings.HasPrefix(value, "k8s") {
		err = fmt.Errorf("etcd has %q for the Secret", value)
	}
	return fmt.Sprint(value == "k8s:enc"), err
}

func (c changes) machinesHaveThem(ctx context.Context, workers []rack.Machine) error {
	r := c.r
	return errors.Join(
		c.allShow(ctx, "third\ngood day\n750 alice staff2\n192.0.2.77 printer",
			"sudo awk 1 /etc/site/link /run/greeting; ls /run/dropped-in >/dev/null; stat -c '%a %U %G' /etc/site/alice; tail -1 /etc/hosts"),
		c.allShow(ctx, "active\ninactive\ngone", "systemctl is-active added dropped || true; "+
			"test ! -e /etc/dropped && ! getent passwd bob && cmp /etc/bash.bashrc /usr/share/flatcar/etc/bash.bashrc && echo gone"),
		c.allShow(ctx, "HTTP_PROXY=http://192.0.2.1:3128\n1",
			"sudo grep -zo '^HTTP_PROXY=.*' /proc/$(pgrep --exact containerd)/environ | tr '\\0' '\\n'; sudo grep -c 'auth =' /etc/containerd/config.toml"),
		c.allShow(ctx, "192.0.2.53\n192.0.2.123\nvia 192.0.2.1",
			"grep -o 192.0.2.53 /etc/resolv.conf; grep -o 192.0.2.123 /run/systemd/netif/state; ip route show 203.0.113.0/24 | grep -o 'via [^ ]*'"),
		c.allShow(ctx, siteText, "curl --silent --show-error "+siteURL),
		contains("198.51.100.11/24")(r.SSH(ctx, c.listed[0], "ip -oneline address")),
		each(c.listed, func(m rack.Machine) error {
			return errors.Join(prints("alice")(m.SSH(ctx, "alice", r.Key, "whoami")), failsWith("unable to authenticate")(m.SSH(ctx, "bob", r.Key, "true")))
		}),
		each(workers, func(m rack.Machine) error {
			return errors.Join(prints("50")(maxPods(ctx, r, m)), prints("hello from a sysext\n1450\nlab.setting=changed")(
				r.SSH(ctx, m, `greet; cat /sys/class/net/eth0/mtu; grep -o 'lab\.[a-z=]*' /oem/grub.cfg`)))
		}),
	)
}

func (c changes) alike(ctx context.Context, changed, fresh rack.Machine) error {
	var lists [2][]string
	for i, m := range []rack.Machine{changed, fresh} {
		text, err := c.r.SSH(ctx, m, "set +e\n"+c.file("fingerprint")+"true")
		if err := errors.Join(contains("etc/site/greeting 600")(text, err), contains("alice staff2")(text, err)); err != nil {
			return err
		}
		lists[i] = strings.Split(text, "\n")
	}
	only := func(here, there []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(here), func(line string) bool { return slices.Contains(there, line) }), "\n")
	}
	if a, b := only(lists[0], lists[1]), only(lists[1], lists[0]); a+b != "" {
		return fmt.Errorf("only %s has:\n%s\nonly %s has:\n%s", changed.Name, a, fresh.Name, b)
	}
	return nil
}

// badFlag ends with the old file put back.
func (c changes) badFlag(ctx context.Context, planes []rack.Machine) error {
	r, bad := c.r, rack.Edit{Old: "apiServerArgs: {", New: "apiServerArgs: {no-such-flag: x, "}
	apiServers := func() (ids string, err error) {
		err = each(planes[1:], func(m rack.Machine) error {
			id, err := r.SSH(ctx, m, "pgrep kube-apiserver")
			ids += id + " "
			return err
		})
		return ids, err
	}
	others, err := apiServers()
	if err != nil {
		return err
	}
	return inOrder(
		func() error { return editAndApply(ctx, r, bad) },
		func() error { return failsWith("unknown flag: --no-such-flag")(follow(ctx, r, "upgrade", "--yes")) },
		func() error {
			return awaitKubectl(ctx, r, prints("ok"), ownServer(planes[0]), "get", "--raw=/readyz", shortTimeout)
		},
		func() error { return prints(others)(apiServers()) },
		func() error { return editAndApply(ctx, r, rack.Edit{Old: bad.New, New: bad.Old}) },
		func() error { return succeeds(follow(ctx, r, "upgrade", "--yes")) },
		func() error { return prints(others)(apiServers()) },
		func() error { return changesNothing(apply(ctx, r, "--dry-run", "--exit-code")) },
	)
}

const (
	siteURL  = "https://192.0.2.1:9444"
	siteText = "from the site's own server"
)

// serveSite serves siteURL under an authority of its own, and returns that in PEM.
func serveSite(ctx context.Context) (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "site"}, IPAddresses: []net.IP{net.IPv4(192, 0, 2, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", err
	}
	settings := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	listener, err := tls.Listen("tcp", strings.TrimPrefix(siteURL, "https://"), settings)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, siteText) }))
	}()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), nil
}
