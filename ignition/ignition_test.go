package ignition

import (
	"encoding/json"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/google/go-cmp/cmp"
	"github.com/vincent-petithory/dataurl"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

func exampleNode(t *testing.T, index int) Node {
	t.Helper()
	file, err := rackfile.Read("../deploy/examples/rack.yaml")
	if err != nil {
		t.Fatal(err)
	}
	m := file.Rack.Machines[index]
	return Node{
		Rack:    file.Rack,
		Machine: m,
		Agent:   protocol.AgentConfig{Machine: m.Name, Appliance: netip.MustParseAddrPort("192.0.2.1:8443"), CA: "100% #PEM?\n"},
		Address: m.Address,
		BootMAC: m.MACs[len(m.MACs)-1],
	}
}

// parsed is a config as Ignition reads it.
type parsed struct {
	types.Config
	// files holds each inline file's text, and each other file's URL.
	files map[string]string
}

func parser(t *testing.T) func([]byte, error) parsed {
	return func(encoded []byte, err error) parsed {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		config, _, err := v3_4.Parse(encoded)
		if err != nil {
			t.Fatal(err)
		}
		p := parsed{config, map[string]string{}}
		for _, file := range config.Storage.Files {
			if file.Contents.Source == nil {
				continue
			}
			p.files[file.Path] = *file.Contents.Source
			if inline, err := dataurl.DecodeString(*file.Contents.Source); err == nil {
				p.files[file.Path] = string(inline.Data)
			}
		}
		return p
	}
}

func TestLive(t *testing.T) {
	n := exampleNode(t, 0)
	n.Agent.Ticket = "TICKET"
	sum := strings.Repeat("ab", 32)
	config := parser(t)(Live(n, "http://192.0.2.1:8080/agent", inventory.Asset{SHA256: sum}))

	var agent protocol.AgentConfig
	if err := json.Unmarshal([]byte(config.files[inventory.AgentConfigPath]), &agent); err != nil || !reflect.DeepEqual(agent, n.Agent) {
		t.Errorf("the agent is told %+v, %v", agent, err)
	}
	binary := config.Storage.Files[slices.IndexFunc(config.Storage.Files, func(f types.File) bool { return f.Path == inventory.AgentPath })]
	if *binary.Contents.Verification.Hash != "sha256-"+sum || *binary.Mode != 0o755 {
		t.Errorf("the agent's binary: %+v", binary)
	}
	if len(config.KernelArguments.ShouldExist)+len(config.Storage.Disks)+len(config.Storage.Filesystems) > 0 {
		t.Error("the live config touches a disk")
	}
}

func TestNoConfigDisclosesThePinnedSerial(t *testing.T) {
	n := exampleNode(t, 0)
	live, _ := Live(n, "http://192.0.2.1/agent", inventory.Asset{SHA256: strings.Repeat("0", 64)})
	disk, _ := Disk(n)
	for _, config := range []string{string(live), string(disk)} {
		if config == "" || strings.Contains(config, n.Machine.Disk.Serial) {
			t.Errorf("got %q", config)
		}
	}
}

func TestDiskNamesNothingRemote(t *testing.T) {
	encoded, err := Disk(exampleNode(t, 0))
	for _, file := range parser(t)(encoded, err).Storage.Files {
		if !strings.HasPrefix(*file.Contents.Source, "data:") {
			t.Errorf("%s comes from %s", file.Path, *file.Contents.Source)
		}
	}
}

func TestAnAddressOutsideTheRackMakesNoConfig(t *testing.T) {
	if config, err := Disk(exampleNode(t, 2)); err == nil {
		t.Errorf("a machine with no address got %s", config)
	}
}

func TestKubernetesNode(t *testing.T) {
	n := exampleNode(t, 1)
	n.Rack.Images = []string{"busybox:1.37", "quay.io/a/b:c", "quay.io/d/e:f"}
	n.Rack.SSH.AuthorizedKeys = append(n.Rack.SSH.AuthorizedKeys, n.Rack.SSH.AuthorizedKeys...)
	n.Sysexts = []inventory.Sysext{{Extension: "kubernetes", Asset: inventory.Asset{Name: "kubernetes-v1.34.3-x86-64.raw"}}}
	config := parser(t)(Disk(n))

	var mirrored []string
	for _, path := range slices.Sorted(maps.Keys(config.files)) {
		if rest, ok := strings.CutPrefix(path, inventory.RegistriesDir+"/"); ok {
			mirrored = append(mirrored, strings.TrimSuffix(rest, "/hosts.toml"))
		}
	}
	if diff := cmp.Diff([]string{"_default"}, mirrored); diff != "" {
		t.Error(diff)
	}
	if link := config.Storage.Links[0]; link.Path != "/etc/extensions/kubernetes.raw" ||
		*link.Target != "/opt/extensions/kubernetes/kubernetes-v1.34.3-x86-64.raw" {
		t.Errorf("the sysext's link: %s -> %s", link.Path, *link.Target)
	}
	if config.files[inventory.ApplianceCAPath] != n.Agent.CA || len(config.Passwd.Users[0].SSHAuthorizedKeys) != 1 {
		t.Errorf("got the CA %q and the users %+v", config.files[inventory.ApplianceCAPath], config.Passwd.Users)
	}

	n.Rack.Kubernetes, n.Sysexts = nil, nil
	if plain := parser(t)(Disk(n)); plain.files[containerdConfigPath] != "" || len(plain.Storage.Links) > 0 {
		t.Error("a rack without Kubernetes has its containers' settings changed")
	}
}
