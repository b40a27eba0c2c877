package sitedhcp

import (
	"embed"
	"errors"
	"net/netip"
	"strings"
	"text/template"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// templates has one file for each program, under the program's name.
//
//go:embed templates
var templates embed.FS

// firmware is a kind of client, and what it is told to load.
type firmware struct {
	ipxe.Firmware
	File string
}

// site is what the templates are given.
type site struct {
	Appliance netip.Addr
	ScriptURL string
	Firmwares []firmware
	Rack      *inventory.Rack
	MACs      []inventory.MAC
}

// Settings returns each program's text, by the program's name.
func Settings(http netip.AddrPort, rack *inventory.Rack) (map[string]string, error) {
	if rack == nil {
		return nil, errors.New("the settings apply only to the rack's MACs, and no rack is known; give --rack")
	}
	base := "http://" + http.String()
	s := site{Appliance: http.Addr(), ScriptURL: base + ipxe.EntryPath, Rack: rack}
	s.Firmwares = collect.Map(ipxe.Firmwares, func(f ipxe.Firmware) firmware { return firmware{f, f.BootFile(base)} })
	for _, m := range rack.Machines {
		s.MACs = append(s.MACs, m.MACs...)
	}

	programs, err := template.ParseFS(templates, "templates/*")
	if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, program := range programs.Templates() {
		var text strings.Builder
		if err := program.Execute(&text, s); err != nil {
			return nil, err
		}
		texts[program.Name()] = text.String()
	}
	return texts, nil
}
