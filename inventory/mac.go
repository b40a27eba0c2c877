package inventory

import (
	"encoding/hex"
	"fmt"
	"net"
	"regexp"
	"strings"
)

// MAC is an Ethernet address.
type MAC [6]byte

// String returns the address in lower case, with colons.
func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// MarshalText implements [encoding.TextMarshaler].
func (m MAC) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *MAC) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMAC(strings.TrimSpace(string(text)))
	return err
}

// IsUnicast reports whether a NIC could have this address.
func (m MAC) IsUnicast() bool { return m != MAC{} && m[0]&1 == 0 }

const macDigits = 12

var (
	// A spreadsheet takes bare digits for a number, and saves it as it shows it.
	spreadsheetNumber = regexp.MustCompile(`^(\d([.,]\d+)?[eE]\+?\d+|\d{7,12}[.,]0+|\d{1,3}([,.' ]\d{3}){2,3})$`)
	droppedZeros      = regexp.MustCompile(`^\d{6,11}$`)
)

// ParseMAC reads twelve hex digits in either case: bare, or in two, three or six
// groups between colons, hyphens, dots or spaces. Six groups may lack their
// leading zeros, as arp prints them on BSD and macOS.
func ParseMAC(text string) (mac MAC, err error) {
	if octets, err := hex.DecodeString(ungroupMAC(text)); err == nil && len(octets) == len(mac) {
		return MAC(octets), nil
	}
	const fix = "format the column as text and enter it again, as in 52:54:00:00:00:01"
	switch {
	case spreadsheetNumber.MatchString(text):
		return mac, fmt.Errorf("%q is not a MAC address: a spreadsheet seems to have turned it into a number; %s", text, fix)
	case droppedZeros.MatchString(text):
		return mac, fmt.Errorf("%q is not a MAC address: a spreadsheet seems to have dropped its leading zeros; %s", text, fix)
	}
	return mac, fmt.Errorf("%q is not a MAC address such as 52:54:00:00:00:01", text)
}

// IsSpreadsheetNumber reports whether text is a number as a spreadsheet writes a long one.
func IsSpreadsheetNumber(text string) bool { return spreadsheetNumber.MatchString(text) }

// ungroupMAC returns the digits, or nothing if the groups are uneven.
func ungroupMAC(text string) string {
	at := strings.IndexAny(text, ":-. ")
	if at < 0 {
		return text
	}
	groups := strings.Split(text, text[at:at+1])
	if n := len(groups); n != 2 && n != 3 && n != 6 {
		return ""
	}
	for i, group := range groups {
		if len(groups) == 6 && len(group) == 1 {
			groups[i] = "0" + group
		}
		if len(groups[i])*len(groups) != macDigits {
			return ""
		}
	}
	return strings.Join(groups, "")
}
