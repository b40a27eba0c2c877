package rack

import (
	"bytes"
	_ "embed"
	"net/netip"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

//go:embed rack.yaml.tmpl
var rackFileText string

var rackFile = template.Must(template.New("rack").Funcs(template.FuncMap{"join": strings.Join}).Parse(rackFileText))

// List adds an unlisted machine's entry to the rack file, and does not apply it.
func (r *Rack) List(m Machine) error {
	entry, err := m.entry()
	if err != nil {
		return err
	}
	return r.Edit(Edit{Old: "\nmachines:", New: "\nmachines:" + entry})
}

// Unlist drops a machine's entry from the rack file, and does not apply it.
func (r *Rack) Unlist(m Machine) error {
	entry, err := m.entry()
	if err != nil {
		return err
	}
	return r.Edit(Edit{Old: entry})
}

// SwapHardware gives m's name and address to a blank machine with another MAC and
// disk serial, which is off. It changes the rack file to match, and does not apply it.
func (r *Rack) SwapHardware(m Machine) error {
	if err := r.Unlist(m); err != nil {
		return err
	}
	mac := slices.Clone(m.MAC)
	mac[3]++
	if err := m.Swap(mac, m.DiskSerial+"-NEW"); err != nil {
		return err
	}
	m.MACs[len(m.MACs)-1] = mac // which every copy of m shares
	return r.List(m)
}

func (m Machine) entry() (string, error) {
	var text strings.Builder
	err := rackFile.ExecuteTemplate(&text, "machine", m)
	return text.String(), err
}

func (r *Rack) writeRackFile(settings string, kubernetes bool) error {
	var text bytes.Buffer
	err := rackFile.Execute(&text, struct {
		Appliance                                       netip.Prefix
		Endpoint                                        netip.Addr
		OSVersion, KubernetesVersion, TestImage, SSHKey string
		Settings                                        string
		Upstreams                                       upstream.Addresses
		Kubernetes, AllowCgroupV1                       bool
		Machines                                        []Machine
	}{
		Appliance:         sandbox.Appliance,
		Endpoint:          Endpoint.Addr(),
		OSVersion:         r.supplies.Upstream.Version,
		KubernetesVersion: r.FirstKubernetes(),
		AllowCgroupV1:     r.needsCgroupV1(),
		TestImage:         images.Busybox,
		SSHKey:            r.Key.Public(),
		Settings:          strings.TrimSpace(settings),
		Upstreams:         r.Upstreams,
		Kubernetes:        kubernetes,
		Machines:          r.Machines,
	})
	if err != nil {
		return err
	}
	return os.WriteFile(r.path("rack.yaml"), text.Bytes(), 0o644)
}
