package importer

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// makeMachines turns the hosts that are active servers into machines, and reports whether there are any.
func (r *rack) makeMachines() bool {
	joined := r.joinHosts()
	if len(joined) > maxMachines {
		r.faultf(r.place(0, ""), "lists more than %d machines", maxMachines)
		return false
	}
	someActive := slices.ContainsFunc(joined, func(h *host) bool { return active.MatchString(h.Status.Text) })
	for i, h := range joined {
		id, name, known := fmt.Sprint(i), cmp.Or(h.name(), "the entry"), len(r.faults)
		if why := h.whySkipped(someActive); why != "" {
			r.dropf(h.At, "%s is skipped: %s", name, why)
		} else if note, refused := r.refused[id]; refused {
			r.dropped = append(r.dropped, note)
		} else if m := r.machine(h.Host, id); len(r.faults) == known || r.isEdited(r.faults[known].File) {
			r.machines = append(r.machines, m)
		} else {
			r.faults[known].Message = name + " is skipped: " + r.faults[known].Message
			r.dropped, r.faults = append(r.dropped, r.faults[known]), r.faults[:known]
		}
	}
	if len(r.machines) == 0 && len(r.faults) == 0 {
		r.faults = append(inventory.Problems{r.place(0, "").Problemf("lists no machine that can be imported")}, r.dropped...)
		for i := range r.dropped {
			r.faults[i+1].Warning = true
		}
	}
	return len(r.machines) > 0
}

func (r *rack) isEdited(file string) bool {
	_, listed := r.strict[file]
	return listed
}

func (r *rack) machine(h hosts.Host, id string) *machine {
	m := &machine{id: id, at: h.At, name: wordOf(h.Name), hostname: wordOf(h.Hostname), arch: arch(h.Arch.Text, h.Arch.At)}
	m.address, m.gateway = r.ip(h.Address.Text, h.Address.At), r.ip(h.Gateway.Text, h.Gateway.At)
	m.dns = r.ips(h.DNS)
	m.bmc = r.bmc(cmp.Or(wordOf(h.BMC.Address), r.wire(m, h.Ports)), h.BMC.Username)
	if h.Serial.Text != "" && !inventory.IsDistinctiveSerial(h.Serial.Text) {
		r.dropf(h.Serial.At, "%q is a placeholder that many machines share", h.Serial.Text)
	} else {
		m.serial = r.identifier(h.Serial)
	}
	m.disk = mapping(r.identifier(h.Disk.Serial).as("serial"), r.identifier(h.Disk.WWN).as("wwn"), r.diskPath(h.Disk.Path).as("path"))
	r.assignRoles(m, h)
	m.settings = []*node{r.labels(h.Labels).as("labels"), list(collect.Map(h.Taints, parseTaint)...).as("taints")}
	return m
}

func (r *rack) identifier(v value) *node {
	if inventory.IsSpreadsheetNumber(v.Text) && strings.ContainsAny(v.Text, ".,+") {
		r.faultf(v.At, "a spreadsheet seems to have turned this into the number %s; format the column as text and enter it again", v.Text)
	}
	return wordOf(v)
}

var kernelDisk = regexp.MustCompile(`(?i)^(?:/dev/)?((sd|vd|xvd)[a-z]+|nvme\d+n\d+|mmcblk\d+)$`)

func (r *rack) diskPath(v value) *node {
	if name := kernelDisk.FindStringSubmatch(v.Text); name != nil {
		v.Text = "/dev/" + strings.ToLower(name[1])
	} else if v.Text != "" && v.Text[0] != '/' {
		r.dropf(v.At, `%q is not a device; if it is a serial number or a WWN, call the column "disk serial" or "wwn"`, v.Text)
		return nil
	}
	return wordOf(v)
}

// bmc never quotes an address, since a URL may hold a password.
func (r *rack) bmc(address *node, username value) *node {
	if address == nil {
		return nil
	}
	url := userInfo.ReplaceAllString(address.text, "$1")
	if !scheme.MatchString(url) {
		url, _, _ = strings.Cut(url, "/")
		if isMAC(url) || !strings.ContainsAny(url, ".:-") {
			r.dropf(address.at, "this is not taken for a BMC's address; write it as https://HOST or ipmi://HOST")
			return nil
		}
		if addr, _ := netip.ParseAddr(url); addr.Is6() {
			url = "[" + url + "]"
		}
		url = "https://" + url
	}
	variable := "BMC_PASSWORD"
	return mapping(
		word(url, address.at).as("address"),
		cmp.Or(wordOf(username), own("admin").check("check the BMC's user name, which is a guess")).as("username"),
		own(variable).check("set "+variable+" to the BMC's password before you apply this").as("passwordEnv"),
	)
}

func (r *rack) labels(given []value) *node {
	byKey := map[string]*node{}
	for _, label := range given {
		key, text, _ := strings.Cut(label.Text, "=")
		key, text = strings.TrimSpace(key), strings.TrimSpace(text)
		if earlier := byKey[key]; earlier != nil && earlier.text != text {
			r.faultf(label.At, "gives the label %q two values", key)
		}
		byKey[key] = pair(key, text, label.At)
	}
	var labels []*node
	for _, label := range collect.InOrder(byKey) {
		labels = append(labels, label)
	}
	return mapping(labels...)
}

// parseTaint reads one as kubectl spells it: key=value:Effect.
func parseTaint(v value) *node {
	rest, effect, _ := strings.Cut(v.Text, ":")
	key, text, _ := strings.Cut(rest, "=")
	return taint(word(key, v.At), word(text, v.At), word(effect, v.At)).from(v.At)
}

func taint(key, value, effect *node) *node {
	return mapping(key.as("key"), value.as("value"), effect.as("effect")).inline()
}
