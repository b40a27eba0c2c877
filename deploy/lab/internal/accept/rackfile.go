package accept

import (
	"bytes"
	_ "embed"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"text/template"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

const (
	networkingPackage  = "cozystack.networking"
	metalLBPackage     = "cozystack.metallb"
	certManagerPackage = "cozystack.cert-manager"
	groupsPackage      = "cozystack.securitygroup-controller"
)

// loadBalancerPool is on the LAN, and clear of the machines and of the broadcast address.
var loadBalancerPool = netip.MustParsePrefix("192.0.2.224/28")

//go:embed rack.yaml.tmpl
var rackText string

var rackTemplate = template.Must(template.New("rack").Funcs(template.FuncMap{"join": strings.Join, "quote": strconv.Quote}).Parse(rackText))

// A rackFile keeps the product's defaults wherever it can, since they are what is on trial.
type rackFile struct {
	Versions    Versions
	Features    features
	Machines    []rack.Machine
	SSHKey      string
	Fingerprint string
	Upstream    *upstream.Addresses // in place of the real ones; needs Fingerprint

	Emulated, SharedKernel bool // the machines
}

func (f rackFile) write(path string) error {
	data := struct {
		rackFile
		Appliance, Pool  netip.Prefix
		DisabledPackages []string
		StaticPods       []string
	}{rackFile: f, Appliance: sandbox.Appliance, Pool: loadBalancerPool}
	data.StaticPods = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	if !f.Features.MetalLB {
		data.DisabledPackages = append(data.DisabledPackages, metalLBPackage)
	}
	if !f.Features.CertManager {
		data.DisabledPackages = append(data.DisabledPackages, certManagerPackage)
	}
	var text bytes.Buffer
	if err := rackTemplate.Execute(&text, data); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
