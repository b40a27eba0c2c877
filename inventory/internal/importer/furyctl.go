package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// The paths of a furyctl.yaml's main parts.
const (
	infrastructurePath = "spec.infrastructure"
	kubernetesPath     = "spec.kubernetes"
	nodesPath          = infrastructurePath + ".nodes"
	balancersPath      = infrastructurePath + ".loadBalancers"
	controlPlanePath   = kubernetesPath + ".controlPlane"
	advancedPath       = kubernetesPath + ".advanced"
)

// furyctl reads a furyctl.yaml of the kind Immutable.
type furyctl struct {
	*rack
	lines yamldoc.Lines
	// unread has the paths at and above values that have been refused already.
	unread map[string]bool
	hosts  map[string]*machine
	// listed has the addresses that the lists of members give.
	listed map[*machine]address
	// floating is an address that the load balancers all have.
	floating address
}

const (
	ownServer     = "the appliance is the boot server"
	ownBalancer   = "the appliance sets up the API's address itself"
	ownPlatform   = "the platform is set up under platform.values instead"
	noPlace       = "the rack file has no place for this"
	ownHAProxy    = "the appliance chooses HAProxy's image"
	notResolvable = "furyctl fills this in from a file, a URL or the environment, which are not read"
)

var notCarried = []struct{ path, why string }{
	{"flags", "these are furyctl's own options"},
	{"spec.toolsConfiguration", "Ansible is not used"},
	{"spec.distribution", ownPlatform},
	{"spec.plugins", ownPlatform},
	{infrastructurePath + ".ssh.privateKeyPath", "the appliance never logs in to machines"},
	{infrastructurePath + ".ipxeServer.url", ownServer},
	{infrastructurePath + ".ipxeServer.bindAddress", ownServer},
	{infrastructurePath + ".ipxeServer.bindPort", ownServer},
	{balancersPath + ".haproxy.configuration", "this replaces HAProxy's whole configuration, " +
		"whereas kubernetes.balancer.haproxy is appended to the appliance's; copy your own sections there"},
	{balancersPath + ".haproxy.image", ownHAProxy},
	{balancersPath + ".haproxy.tag", ownHAProxy},
	{balancersPath + ".keepalived.interface", ownBalancer},
	{balancersPath + ".keepalived.virtualRouterId", ownBalancer},
	{balancersPath + ".keepalived.passphrase", ownBalancer},
	{controlPlanePath + ".keepalived.interface", ownBalancer},
	{controlPlanePath + ".keepalived.virtualRouterId", ownBalancer},
	{controlPlanePath + ".keepalived.passphrase", ownBalancer},
	{kubernetesPath + ".pkiPath", "the appliance makes the cluster's keys; to keep these, give this directory to pilotlight serve --pki-dir"},
	{advancedPath + ".encryption.configuration", "Secrets are encrypted with a key that the appliance makes"},
	{advancedPath + ".users", "issue each a certificate with pilotlight kubeconfig --user NAME --group GROUP"},
	{advancedPath + ".cloud", noPlace},
}

func (r *rack) readFuryctl(text string) {
	var file furyFile
	lines, faults := yamldoc.Decode([]byte(text), &file, yamldoc.Limits{Size: sizeLimit, Entries: map[string]int{nodesPath: maxMachines}})
	f := furyctl{rack: r, lines: lines, unread: map[string]bool{}, hosts: map[string]*machine{}, listed: map[*machine]address{}}
	if lines != nil && !strings.EqualFold(file.Kind, "Immutable") {
		f.wrongKind(file.Kind)
		return
	}
	for _, fault := range faults {
		r.faultf(r.place(fault.Line, fault.Path), "%s", fault.Message)
		yamldoc.AddWithParents(f.unread, fault.Path)
	}
	if lines == nil {
		return
	}
	for _, field := range notCarried {
		f.dropIfPresent(field.path, field.why)
	}

	if name := f.word(file.Metadata.Name, "metadata.name"); name != nil {
		r.name = word(dnsLabel(name.text), name.at)
	}
	infrastructure, kubernetes := file.Spec.Infrastructure, file.Spec.Kubernetes
	f.site(infrastructure)
	if len(infrastructure.Nodes) == 0 {
		f.missing(nodesPath, "needs at least one node")
		return
	}
	for i, n := range infrastructure.Nodes {
		f.node(n, yamldoc.Item(nodesPath, i))
	}
	f.roles(infrastructure, kubernetes)
	f.addresses()
	f.kubernetes(kubernetes, file.Spec.DistributionVersion)
	f.endpoint(infrastructure, kubernetes)
}

func (f *furyctl) wrongKind(kind string) {
	switch kind {
	case "Rack":
		f.faultf(f.at("kind"), "this is a rack file already")
	case "":
		f.faultf(f.at("kind"), "is missing")
	default:
		f.faultf(f.at("kind"), "%q cannot be imported; only a furyctl.yaml of the kind Immutable lists machines by their MACs", kind)
	}
}

func (f *furyctl) at(path string) place { return f.place(f.lines.Of(path), path) }

func (f *furyctl) dropIfPresent(path, why string) {
	if _, present := f.lines[path]; present {
		f.dropf(f.at(path), "%s", why)
	}
}

func (f *furyctl) missing(path, message string) {
	if !f.unread[path] {
		f.faultf(f.at(path), "%s", message)
	}
}

var dynamicValue = regexp.MustCompile(`\{(file|env|path|https?)://[^}]*\}`)

// word leaves out a value that only furyctl can fill in.
func (f *furyctl) word(text, path string) *node {
	if dynamicValue.MatchString(text) {
		f.dropf(f.at(path), notResolvable)
		return nil
	}
	return word(text, f.at(path))
}

// field is word for a key of the draft, which is marked if its value is left out.
func (f *furyctl) field(text, path string) *node {
	if n := f.word(text, path); n != nil || text == "" {
		return n
	}
	return blank(fmt.Sprintf("fill in what furyctl took from %q", outside(text)))
}

func (f *furyctl) words(texts []string, path string) (items []*node) {
	for i, text := range texts {
		if n := f.word(text, yamldoc.Item(path, i)); n != nil {
			items = append(items, n)
		}
	}
	return items
}

func (f *furyctl) textMap(values map[string]string, path string) (fields []*node) {
	for key, value := range collect.InOrder(values) {
		if value == "" || f.word(value, path+"."+key) != nil {
			fields = append(fields, pair(key, value, f.at(path+"."+key)))
		}
	}
	return fields
}

// site reads what holds for all the nodes.
func (f *furyctl) site(in furyInfrastructure) {
	f.dhcp = own("proxy").check("furyctl relies on a DHCP server of yours, and this keeps it; use server if the appliance is to replace it")
	if in.SSH.Username != "" && in.SSH.Username != "core" {
		f.dropf(f.at(infrastructurePath+".ssh.username"), "the SSH keys are those of the user core; add other users in a Butane snippet")
	}
	f.keyFile = in.SSH.PublicKeyPath
	if f.keyFile == "" && in.SSH.PrivateKeyPath != "" {
		f.keyFile = in.SSH.PrivateKeyPath + ".pub"
	}
	if strings.Contains(f.keyFile, "PRIVATE KEY") {
		f.keyFile = ""
	}

	const proxy, server = infrastructurePath + ".proxy", infrastructurePath + ".ipxeServer"
	var direct []*node
	if all := f.word(in.Proxy.NoProxy, proxy+".noProxy"); all != nil {
		direct = collect.Map(split(all.text, ", "), func(host string) *node { return word(host, all.at) })
	}
	f.proxy = mapping(
		f.field(in.Proxy.HTTP, proxy+".http").as("http"),
		f.field(in.Proxy.HTTPS, proxy+".https").as("https"),
		list(direct...).inline().as("noProxy"),
	)
	f.install = mapping(
		f.commands(in.IPXEServer.PreInstallCommands, server+".preInstallCommands").as("before"),
		f.commands(in.IPXEServer.PostInstallCommands, server+".postInstallCommands").as("after"),
	).check("furyctl gave these to systemd; check that they mean the same to bash")
}

func (f *furyctl) commands(lines []string, path string) *node {
	commands := f.words(lines, path)
	for _, command := range commands {
		// To systemd, a leading hyphen means that the command may fail.
		if rest, mayFail := strings.CutPrefix(command.text, "-"); mayFail {
			command.text = rest + " || true"
		}
	}
	return list(commands...)
}

func (f *furyctl) node(in furyNode, path string) {
	m := &machine{at: f.at(path), name: f.word(in.Hostname, path+".hostname")}
	if in.Hostname == "" {
		f.missing(path+".hostname", "is required")
	}
	f.machines = append(f.machines, m)
	host := strings.ToLower(in.Hostname)
	f.hosts[host] = cmp.Or(f.hosts[host], m)

	if mac := f.word(in.MACAddress, path+".macAddress"); mac != nil {
		m.macs = uniqueMACs([]*node{f.mac(mac.at.Value(mac.text))})
	} else if in.MACAddress == "" {
		f.missing(path+".macAddress", "is required")
	}
	if given := f.word(in.Arch, path+".arch"); given != nil {
		m.arch = arch(given.text, given.at)
	}
	m.disk = f.field(in.Storage.InstallDisk, path+".storage.installDisk")
	if m.disk != nil && m.disk.kind == kindText {
		m.disk = mapping(m.disk.as("path")).from(m.disk.at)
	}
	f.ethernets(m, in.Network.Ethernets, path+".network")

	var sysctls []*node
	for i, parameter := range in.KernelParameters {
		at := yamldoc.Item(path+".kernelParameters", i)
		// The last of two with one name wins, as it does in sysctl.d.
		sysctls = slices.DeleteFunc(sysctls, func(n *node) bool { return n.key == parameter.Name })
		if parameter.Name == "" || parameter.Value == "" {
			f.missing(at, "needs a name and a value")
		} else if value := f.word(parameter.Value, at+".value"); value != nil {
			sysctls = append(sysctls, value.as(parameter.Name).from(f.at(at)))
		}
	}
	m.settings = []*node{mapping(sysctls...).as("sysctls"), f.butane(in, path).as("butane")}
}
