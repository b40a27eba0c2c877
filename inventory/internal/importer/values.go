package importer

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// address is an IP address of the source. Its bits are zero if it has no prefix length.
type address struct {
	netip.Addr
	bits int
	at   place
	todo string
}

func (a address) node() *node {
	if !a.IsValid() {
		return nil
	}
	return word(a.String(), a.at)
}

func (a address) prefix() netip.Prefix { return netip.PrefixFrom(a.Addr, a.bits) }

func (a address) is(other address) bool { return a.Addr == other.Addr }

func addressList(addresses []address) *node {
	return list(collect.Map(addresses, address.node)...).inline()
}

var (
	// Padding makes a spreadsheet sort addresses. Any other leading zero may mean octal.
	paddedIPv4  = regexp.MustCompile(`^\d{3}(\.\d{3}){3}$`)
	leadingZero = regexp.MustCompile(`(^|\.)0+(\d)`)
	bareNumber  = regexp.MustCompile(`^\d{7,}$`)
)

// ip reads an address with or without a prefix length. It is not valid if text is empty or has a fault.
func (r *report) ip(text string, at place) address {
	if text == "" {
		return address{}
	}
	host, length, hasLength := strings.Cut(text, "/")
	if paddedIPv4.MatchString(host) {
		host = leadingZero.ReplaceAllString(host, "$1$2")
	}
	addr, err := netip.ParseAddr(host)
	_, unpaddedErr := netip.ParseAddr(leadingZero.ReplaceAllString(host, "$1$2"))
	switch {
	case err == nil && addr.Zone() == "":
		a := address{Addr: addr.Unmap(), at: at}
		if hasLength {
			a.bits = r.prefixLength(length, a.BitLen(), at)
		}
		return a
	case err != nil && unpaddedErr == nil:
		r.faultf(at, "%q has a leading zero, which some programs read as octal; remove it", text)
	case inventory.IsSpreadsheetNumber(host) || bareNumber.MatchString(host):
		r.faultf(at, "%q is not an IP address: a spreadsheet seems to have turned it into a number; format the column as text and enter it again",
			text)
	default:
		r.faultf(at, "%q is not an IP address such as 192.0.2.11", text)
	}
	return address{}
}

func (r *report) ips(values []value) []address {
	return collect.Filter(collect.Map(values, func(v value) address { return r.ip(v.Text, v.At) }), address.IsValid)
}

func isIPv4(text string) bool {
	addr, _ := netip.ParseAddr(text)
	return addr.Is4()
}

// prefixLength reads "24" or "255.255.255.0". It returns zero if text has a fault.
func (r *report) prefixLength(text string, most int, at place) int {
	bits, _ := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if mask, err := netip.ParseAddr(leadingZero.ReplaceAllString(text, "$1$2")); err == nil && mask.Is4() {
		bits, _ = net.IPMask(mask.AsSlice()).Size()
	}
	if bits < 1 || bits > most {
		r.faultf(at, "%q is neither a prefix length such as 24 nor a netmask such as 255.255.255.0", text)
		return 0
	}
	return bits
}

func (r *report) mac(v value) *node {
	mac, err := inventory.ParseMAC(v.Text)
	if err != nil {
		r.faultf(v.At, "%v", err)
		return nil
	}
	return word(mac.String(), v.At)
}

func uniqueMACs(macs []*node) (unique []*node) {
	for _, mac := range macs {
		if mac != nil && !slices.ContainsFunc(unique, func(n *node) bool { return n.text == mac.text }) {
			unique = append(unique, mac)
		}
	}
	return unique
}

func isMAC(text string) bool {
	_, err := inventory.ParseMAC(text)
	return err == nil
}

// arch returns nothing for the default, and leaves an unknown word to validation.
func arch(text string, at place) *node {
	switch squash(text) {
	case "amd64", "x8664", "x64", "x86", "intel":
		return nil
	case "arm64", "aarch64", "arm", "armv8":
		return word("arm64", at)
	}
	return word(text, at)
}

func (r *report) number(v value) int {
	// A column of numbers with gaps comes back from pandas with ".0".
	n, err := strconv.Atoi(strings.TrimSuffix(v.Text, ".0"))
	if err != nil && v.Text != "" {
		r.faultf(v.At, "%q is not a whole number", v.Text)
	}
	return n
}

// vlanTag matches "100", "VLAN 100" and NetBox's "storage (100)".
var vlanTag = regexp.MustCompile(`(?i)^(?:vlan *)?(\d+)(?:\.0)?$|\((\d+)\)$`)

func (r *report) tags(values []value) (tags []int) {
	for _, v := range items(values, listSeparators) {
		parts := vlanTag.FindStringSubmatch(v.Text)
		if parts == nil {
			r.dropf(v.At, "%q is not a VLAN's number", v.Text)
		} else if tag, _ := strconv.Atoi(parts[1] + parts[2]); tag > 4094 {
			r.faultf(v.At, "a VLAN's number must be between 1 and 4094")
		} else if tag > 0 {
			tags = append(tags, tag)
		}
	}
	return tags
}

// first returns the zero value for an empty list.
func first[T any](items []T) (item T) {
	if len(items) > 0 {
		item = items[0]
	}
	return item
}

// pair is an entry of a map of text, in which the value may be empty.
func pair(key, value string, at place) *node {
	return cmp.Or(word(value, at), &node{kind: kindText, at: at}).as(key)
}
