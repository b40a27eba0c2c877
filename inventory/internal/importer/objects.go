package importer

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

type objectName struct{ kind, namespace, name string }

// readObjects reads Kubernetes objects: Metal3's and Tinkerbell's hosts, and those that they refer to.
func (r *rack) readObjects(text string) {
	for _, root := range r.documents(text) {
		if root.get("kind").text() == "" && root.ShortTag() != "!!null" {
			r.faultf(root.at, "is YAML or JSON with no kind, which is not read; the formats are %s", formats)
		}
		for _, o := range collect.Or(root.get("items").items(), []field{root}) {
			r.readObject(o, cmp.Or(o.get("kind").text(), strings.TrimSuffix(root.get("kind").text(), "List")))
		}
	}
}

func (r *rack) readObject(o field, kind string) {
	namespace := o.get("metadata", "namespace").text()
	h := hosts.Host{At: o.at, Name: o.get("metadata", "name").value()}
	for _, key := range []string{"type", "role"} {
		if label := o.get("metadata", "labels", key); label.text() != "" {
			h.Tags = append(h.Tags, label.value())
		}
	}
	switch spec := o.get("spec"); kind {
	case "BareMetalHost":
		r.bareMetalHost(&h, spec, o.get("status", "hardware"))
		r.add(h).bmcRef = objectName{"Secret", namespace, spec.get("bmc", "credentialsName").text()}
	case "Hardware":
		r.hardware(&h, spec)
		r.add(h).bmcRef = objectName{"Machine", namespace, spec.get("bmcRef", "name").text()}
	case "":
	default:
		if kind == "Secret" || kind == "Machine" && spec.get("connection").Node != nil {
			r.objects[objectName{kind, namespace, h.Name.Text}] = o
		} else {
			r.dropf(o.at, "the kind %q is not read, only BareMetalHost and Hardware", kind)
		}
	}
}

// metal3Redfish matches the schemes of Metal3's drivers that speak Redfish, unless they ask for plain HTTP.
var metal3Redfish = regexp.MustCompile(`^((idrac-|ilo5-)?redfish|(redfish|idrac|ilo5)-virtualmedia|redfish-uefihttp)(\+https)?://`)

func (r *rack) bareMetalHost(h *hosts.Host, spec, inspected field) {
	h.Arch, h.Serial = spec.get("architecture").value(), inspected.get("systemVendor", "serialNumber").value()
	for _, mac := range append([]field{spec.get("bootMACAddress")}, collect.Map(inspected.get("nics").items(), func(n field) field { return n.get("mac") })...) {
		if isMAC(mac.text()) || len(h.Ports) == 0 { // Inspection lists InfiniBand ports too.
			h.Ports = append(h.Ports, hosts.Port{At: mac.at, MACs: mac.at.Values(mac.text())})
		}
	}
	hints := spec.get("rootDeviceHints")
	h.Disk = hosts.Disk{Serial: hints.get("serialNumber").value(), WWN: hints.get("wwn").value(), Path: hints.get("deviceName").value()}
	for _, key := range []string{"hctl", "model", "vendor", "minSizeGigabytes", "rotational", "wwnWithExtension", "wwnVendorExtension"} {
		if hint := hints.get(key); hint.Node != nil {
			r.dropf(hint.at, "only a disk's device name, serial number and WWN are imported")
		}
	}
	for _, key := range []string{"networkData", "userData", "raid"} {
		if other := spec.get(key); other.Node != nil {
			r.dropf(other.at, "this is not read")
		}
	}
	switch bmc := spec.get("bmc", "address"); {
	case metal3Redfish.MatchString(bmc.text()):
		h.BMC.Address = bmc.at.Value(metal3Redfish.ReplaceAllString(bmc.text(), "https://"))
	case strings.HasPrefix(bmc.text(), "ipmi://") || bmc.text() != "" && !strings.Contains(bmc.text(), "://"):
		h.BMC.Address = bmc.at.Value("ipmi://" + strings.TrimPrefix(bmc.text(), "ipmi://"))
	case bmc.text() != "":
		r.dropf(bmc.at, "only IPMI, and Redfish over HTTPS, are imported")
	}
}

func (r *rack) hardware(h *hosts.Host, spec field) {
	h.Tags = append(h.Tags, spec.get("metadata", "instance", "tags").values()...)
	if disks := spec.get("disks").items(); len(disks) == 1 {
		h.Disk.Path = disks[0].get("device").value()
	} else if len(disks) > 1 {
		r.dropf(disks[0].at, "nothing says which of these disks to install on")
	}
	for _, in := range spec.get("interfaces").items() {
		dhcp := in.get("dhcp")
		mac, ip, vlans := dhcp.get("mac"), dhcp.get("ip", "address"), dhcp.get("vlan_id")
		p := hosts.Port{At: in.at, MACs: mac.at.Values(mac.text()), TaggedVLANs: r.tags(vlans.at.Values(split(vlans.text(), ",")...))}
		if ip.text() != "" {
			p.Addresses = ip.at.Values(strings.TrimSuffix(ip.text()+"/"+dhcp.get("ip", "netmask").text(), "/"))
		}
		if h.Address.Text == "" {
			h.Address, h.Gateway, h.DNS = first(p.Addresses), dhcp.get("ip", "gateway").value(), dhcp.get("name_servers").values()
			h.Hostname, h.Arch = dhcp.get("hostname").value(), dhcp.get("arch").value()
		}
		h.Ports = append(h.Ports, p)
	}
}

// resolveBMCs follows the hosts' references, which may lead to another file. Of a Secret it reads only the user name.
func (r *rack) resolveBMCs() {
	for _, h := range r.hosts {
		ref := h.bmcRef
		if connection := r.objects[ref].get("spec", "connection"); ref.kind == "Machine" && connection.Node != nil {
			h.BMC.Address = connection.get("host").value()
			secret := connection.get("authSecretRef")
			ref = objectName{"Secret", cmp.Or(secret.get("namespace").text(), ref.namespace), secret.get("name").text()}
		}
		secret := cmp.Or(r.objects[ref], r.objects[objectName{ref.kind, "", ref.name}])
		if ref.name != "" && secret.Node == nil {
			r.dropf(h.At, "the BMC's %s %q is in none of the files", ref.kind, ref.name)
		} else if ref.name != "" {
			decoded, _ := base64.StdEncoding.DecodeString(secret.get("data", "username").text())
			h.BMC.Username = secret.at.Value(cmp.Or(secret.get("stringData", "username").text(), strings.TrimSpace(strings.ToValidUTF8(string(decoded), "?"))))
		}
	}
}
