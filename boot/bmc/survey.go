package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// maxSurveyRequests is twenty times what a server with 18 drives takes.
const maxSurveyRequests = 1000

var errTooManyLinks = fmt.Errorf("it links to more than %d resources", maxSurveyRequests)

// Survey is what a BMC knows of its machine. By IPMI it is empty.
type Survey struct {
	Model string
	// Serial is the one that Linux will report, or empty if that is not certain.
	Serial string
	NICs   []NIC
	// Disks are those that Linux will see, or none if any could not be read. Each has a Serial only if Linux will report the same.
	Disks      []inventory.Disk
	SecureBoot bool
	// Gaps say what could not be read.
	Gaps []string
}

// NIC is a port of the host's.
type NIC struct {
	MAC inventory.MAC
	// Names are the BMC's Id, Name and Description for it.
	Names []string
}

// surveyor reads resources until one failure makes the rest pointless.
type surveyor struct {
	*redfishSystem
	answered func()
	requests int
	fatal    error
	gaps     []string
}

// Survey only reads. The BMC may take answerLimit over each answer, and is not asked again once it has refused the login.
func (t Target) Survey(ctx context.Context, answerLimit time.Duration) (Survey, error) {
	if t.BMC.IPMI() {
		_, err := t.State(ctx)
		return Survey{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(answerLimit, cancel)
	defer watchdog.Stop()
	c, err := connectRedfish(ctx, t)
	if err != nil {
		return Survey{}, orLate(ctx, err)
	}
	defer c.logout()
	s := &surveyor{redfishSystem: c.(*redfishSystem), answered: func() { watchdog.Reset(answerLimit) }}
	s.answered()
	system, err := get[surveyedSystem](s.redfishSystem, s.path)
	if err != nil {
		return Survey{}, orLate(ctx, err)
	}
	found := Survey{Model: t.clean(system.Model), Serial: s.pinnable(system.serial()), NICs: s.nics(system), Disks: s.disks(system.Storage)}
	found.SecureBoot = follow[struct{ SecureBootEnable bool }](s, system.SecureBoot).SecureBootEnable
	if s.fatal != nil || ctx.Err() != nil {
		return Survey{}, orLate(ctx, s.fatal)
	}
	found.Gaps = s.gaps
	return found, nil
}

// follow returns the zero T for no link, and for one that cannot be read.
func follow[T any](s *surveyor, to link) (none T) {
	if s.requests++; s.requests > maxSurveyRequests {
		s.fatal = errTooManyLinks
	}
	if to.Path == "" || s.fatal != nil {
		return none
	}
	s.answered()
	document, err := get[T](s.redfishSystem, to.Path)
	switch {
	case err == nil:
		return document
	case errors.Is(err, errLogin), errors.Is(err, errLate), errors.As(err, new(*net.OpError)):
		s.fatal = err
	default:
		s.gaps = append(s.gaps, s.target.clean(fmt.Sprintf("%.100s: %v", to.Path, err)))
	}
	return none
}

// members reads all pages of a collection.
func members[T any](s *surveyor, collection link) []T {
	var links []link
	for collection.Path != "" && len(links) <= maxSurveyRequests {
		page := follow[struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}](s, collection)
		links, collection.Path = append(links, page.Members...), page.Next
	}
	return followAll[T](s, links)
}

// digits leaves out those within a word, as in HPE's hexadecimal names.
var digits = regexp.MustCompile(`\b\d+\b`)

// followAll goes by the order of bays and ports, which Dell does not list them in.
func followAll[T any](s *surveyor, links []link) (all []T) {
	padded := func(to link) string {
		return digits.ReplaceAllStringFunc(to.Path, func(number string) string { return fmt.Sprintf("%09s", number) })
	}
	if len(links) > maxSurveyRequests {
		s.fatal = errTooManyLinks
		return nil
	}
	slices.SortFunc(links, func(a, b link) int { return strings.Compare(padded(a), padded(b)) })
	for _, to := range slices.Compact(links) {
		if document := follow[*T](s, to); document != nil {
			all = append(all, *document)
		}
	}
	return all
}

type surveyedSystem struct {
	Manufacturer, Model, SerialNumber, SKU  string
	EthernetInterfaces, Storage, SecureBoot link
	Links                                   struct{ Chassis []link }
	Oem                                     struct {
		Dell struct{ DellSystem struct{ NodeID string } }
	}
}

var serviceTag = regexp.MustCompile(`^[0-9A-Z]{7}$`)

// serial returns SMBIOS's system serial. Redfish does not say which property holds that, so it goes by the vendor.
func (s surveyedSystem) serial() string {
	switch vendor, _, _ := strings.Cut(strings.ToLower(s.Manufacturer), " "); vendor {
	case "dell": // SerialNumber is the board's. A sled and its enclosure each have a tag.
		if serviceTag.MatchString(s.SKU) && cmp.Or(s.Oem.Dell.DellSystem.NodeID, s.SKU) == s.SKU {
			return s.SKU
		}
	case "hpe", "hp", "lenovo", "supermicro":
		return s.SerialNumber
	}
	return ""
}

// pinnable drops a placeholder, and a serial that is not plain text or holds the password.
func (s *surveyor) pinnable(serial string) string {
	if serial = strings.TrimSpace(serial); inventory.IsDistinctiveSerial(serial) && serial == s.target.clean(serial) {
		return serial
	}
	return ""
}

type macs struct{ PermanentMACAddress, MACAddress string }

// port is an EthernetInterface or a NetworkDeviceFunction.
type port struct {
	link
	macs
	ID, Name, Description                 string
	EthernetInterfaceType, NetDevFuncType string
	Ethernet                              macs
	Links                                 struct{ HostInterface link }
}

// nics ignores LinkStatus and InterfaceEnabled, which BMCs report as down for ports that are in use.
func (s *surveyor) nics(system surveyedSystem) []NIC {
	nics := hostNICs(members[port](s, system.EthernetInterfaces))
	if len(nics) > 0 || len(system.Links.Chassis) == 0 {
		return nics
	}
	chassis := follow[struct {
		NetworkAdapters link
		Links           struct{ ComputerSystems []link }
	}](s, system.Links.Chassis[0])
	if len(chassis.Links.ComputerSystems) > 1 {
		return nil // The adapters may be another machine's.
	}
	var ports []port
	for _, adapter := range members[struct{ NetworkDeviceFunctions link }](s, chassis.NetworkAdapters) {
		ports = append(ports, members[port](s, adapter.NetworkDeviceFunctions)...)
	}
	return hostNICs(ports)
}

func hostNICs(ports []port) (nics []NIC) {
	for _, p := range ports {
		ofBMC := p.Links.HostInterface.Path != "" || p.ID == "ToManager" || strings.Contains(p.Path, "/Managers/")
		if ofBMC || p.EthernetInterfaceType == "Virtual" || cmp.Or(p.NetDevFuncType, "Ethernet") != "Ethernet" {
			continue
		}
		for _, text := range []string{p.PermanentMACAddress, p.Ethernet.PermanentMACAddress, p.MACAddress, p.Ethernet.MACAddress} {
			mac, err := inventory.ParseMAC(strings.TrimSpace(text))
			if err != nil || !mac.IsUnicast() {
				continue
			}
			if !slices.ContainsFunc(nics, func(nic NIC) bool { return nic.MAC == mac }) {
				nics = append(nics, NIC{mac, []string{p.ID, p.Name, p.Description}})
			}
			break
		}
	}
	return nics
}
