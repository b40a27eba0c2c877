package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/host"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

//go:embed init.yaml.tmpl
var starterTemplate string

func initCommand() *cobra.Command {
	mode := inventory.DHCPProxy
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter rack file from this host's network",
		Long: "Write a commented rack file from this host's subnet, gateway and name servers, with your SSH public keys. " +
			"It sends no packet and overwrites no file. Unless you give --dhcp server, the appliance will give out no addresses.",
		Example: "  pilotlight init\n  pilotlight init --interface eth1 --dhcp server --name lab -f lab.yaml",
	}
	path := cmd.Flags().StringP("file", "f", "rack.yaml", "the file to write, or - for standard output")
	name := cmd.Flags().String("name", "rack", "the rack's and the cluster's name")
	iface := cmd.Flags().String("interface", "",
		"the network interface that faces the machines (default: the only one, else that of the default route)")
	choiceFlag(cmd, &mode, "dhcp", "", "the appliance's DHCP mode", inventory.DHCPProxy, inventory.DHCPServer, inventory.DHCPNone)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		network, err := host.ReadNetwork(*iface)
		if err != nil {
			return err
		}
		s := starter{Name: *name, DHCP: mode, Host: network, Free: network.FreeAddresses(), Keys: host.PublicKeys()}
		text, err := s.render()
		if err != nil {
			return err
		}
		if *path == "-" {
			_, err = cmd.OutOrStdout().Write(text)
			return err
		}
		if err := writeNew(*path, text); err != nil {
			return err
		}
		return show(cmd, nil, func(t *term.Table) { s.describe(t, *path) })
	}
	return cmd
}

// starter is what the template is filled in from.
type starter struct {
	Name string
	DHCP inventory.DHCPMode
	Host host.Network
	Free host.FreeAddresses
	Keys []string
}

func (s starter) render() ([]byte, error) {
	var text bytes.Buffer
	functions := template.FuncMap{"quote": strconv.Quote, "kubernetes": func() string { return inventory.SuggestedKubernetes }}
	layout := template.Must(template.New("").Funcs(functions).Parse(starterTemplate))
	if err := layout.Execute(&text, s); err != nil {
		return nil, err
	}
	if _, err := rackfile.Parse(text.Bytes()); err != nil {
		problems, _ := errors.AsType[inventory.Problems](err)
		for i := range problems {
			problems[i].Line = 0 // Nobody will see that file.
		}
		return nil, fmt.Errorf("nothing was written: %w", err)
	}
	return text.Bytes(), nil
}

func (s starter) describe(t *term.Table, path string) {
	t.Header(fmt.Sprintf("Wrote %s for %s, where this host is %s.", path, s.Host.Interface, s.Host.Address))
	if len(s.Host.Others) > 0 {
		t.Row(fmt.Sprintf("If the machines are on another interface (%s), delete the file and give --interface.", someOf(s.Host.Others)))
	}
	if s.Host.Leased {
		t.Row("That address is leased from a DHCP server. Reserve it: the appliance's address must not change.").Paint(0, term.Yellow)
	}
	if s.DHCP == inventory.DHCPServer {
		t.Row("The appliance will give out addresses. Make sure that nothing else on this network does.").Paint(0, term.Yellow)
	} else {
		t.Row("Addresses are left to this network's DHCP server. If it has none, the file says what to change.")
	}
	if len(s.Keys) == 0 {
		t.Row("No SSH public key was found, so nobody can log in to the machines until you add one.")
	}
	t.Row()
	t.Row("List your machines in the file, or have them read from their BMCs:")
	t.Row("  pilotlight scan FIRST-LAST --username USER --password-env VARIABLE --into " + path)
	t.Row("Then run, as root:")
	for _, command := range nextCommands(s.Host.Interface, path) {
		t.Row("  " + command)
	}
}

// nextCommands are those of docs/first-rack.md.
func nextCommands(iface, path string) []string {
	flags := fmt.Sprintf("--interface %s --rack %s", iface, path)
	if host.ServiceUser() == nil {
		return []string{"pilotlight doctor " + flags, "pilotlight serve " + flags}
	}
	return []string{
		"pilotlight doctor " + flags,
		fmt.Sprintf(`echo 'PILOTLIGHT_FLAGS="--interface %s"' >>/etc/default/pilotlight`, iface),
		"systemctl enable --now pilotlight",
		"pilotlight apply -f " + path,
	}
}

func writeNew(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is left as it is; name another file with -f", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
