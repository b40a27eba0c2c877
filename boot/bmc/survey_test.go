package bmc

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

func surveyed(t *testing.T, s *service) (found Survey, macs, disks string) {
	t.Helper()
	found, err := s.serve(t).Survey(t.Context(), time.Minute)
	must(t, err)
	return found, strings.Join(collect.Map(found.NICs, func(nic NIC) string { return nic.MAC.String() }), " "),
		strings.Join(collect.Map(found.Disks, func(d inventory.Disk) string {
			return fmt.Sprintf("%d/%s/%s", d.SizeBytes/1e9, d.Kind, d.Serial+d.Model)
		}), " ")
}

func TestSurveyOfRecordedBMCs(t *testing.T) {
	each := func(prefix, ends string) string { return prefix + strings.ReplaceAll(ends, " ", " "+prefix) }
	for vendor, want := range map[string]struct{ model, serial, macs, disks string }{
		"dell": {"PowerEdge R750", "F54P1G3",
			"70:b5:e8:f0:52:dc 70:b5:e8:f0:52:dd e4:3d:1a:13:27:f0 e4:3d:1a:13:27:f1 b8:3f:d2:90:97:c4",
			each("1920/nvme/", "61X0A002TCD8 61M0A08ZTCD8 61P0A06CTCD8")},
		"hpe": {"ProLiant DL385 Gen10 Plus v2", "MXQ302099S",
			each("50:7c:6f:11:f2:", "a6 a7 a8 a9") + " 88:e9:a4:87:42:c8 88:e9:a4:80:9d:a2 b8:3f:d2:d7:f7:4a",
			each("6401/nvme/S6C1NA0TA0", "1511 0991 1436 1510 0962 1474 0957 1508 4201 4203 4221 4214 1473 1470 4209 4222") + " 480//RAID volume"},
		"lenovo": {"ThinkSystem SR670 V2", "J105958B", each("00:62:0b:4c:28:", "4e 4f 50 51"),
			"7680/nvme/233242BE0C46 7680/nvme/233242BE0C5A 960/nvme/behind RAID 960/nvme/behind RAID"},
		"supermicro": {"SYS-821GE-TNHR", "S889914X3710910",
			each("94:6d:ae:91:", "fb:22 09:c2 6a:9a 67:6a dd:1a 75:9a 75:ba 73:8a") + " 7c:c2:55:79:3f:8e 7c:c2:55:79:3f:8f 94:6d:ae:b2:b1:4e",
			each("7681/nvme/S6CKNN0W50", "2286 2114 2287 2288 2111 2373 1980 2279")},
	} {
		t.Run(vendor, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(os.Getenv("PILOTLIGHT_CORPUS"), "redfish", vendor+".json"))
			if err != nil {
				t.Skip("PILOTLIGHT_CORPUS does not name a folder with redfish/")
			}
			s := serviceOf(t, text)
			got, macs, disks := surveyed(t, s)
			if got.Model != want.model || got.Serial != want.serial || macs != want.macs || disks != want.disks ||
				got.SecureBoot || len(got.Gaps)+len(s.patches) > 0 {
				t.Errorf("got %q, %q, %q, %q, Secure Boot %v, gaps %q", got.Model, got.Serial, macs, disks, got.SecureBoot, got.Gaps)
			}
		})
	}
}

func surveyService(t *testing.T) *service {
	return serviceOf(t, []byte(strings.ReplaceAll(`{
		"/redfish/v1/Systems": {"Members": [{@: "/redfish/v1/Systems/1"}], "Members@odata.count": 1},
		"/redfish/v1/Systems/1": {"Manufacturer": "Dell Inc.", "Model": "R1\n\u001b[2J", "SKU": "ABC1234", "SerialNumber": "BOARD1",
			"EthernetInterfaces": {@: "/nics"}, "Storage": {@: "/storage"}, "SecureBoot": {@: "/secure"}, "Links": {"Chassis": [{@: "/chassis"}]}},
		"/secure": {"SecureBootEnable": true},
		"/nics": {"Members": [{@: "/nics/10"}, {@: "/nics/2"}, {@: "/nics/3"}], "Members@odata.nextLink": "/more"},
		"/more": {"Members": [{@: "/nics/4"}, {@: "/nics/5"}, {@: "/nics/6"}]},
		"/nics/2": {"MACAddress": "02:00:00:00:00:99", "PermanentMACAddress": "52-54-00-00-00-0A", "LinkStatus": "LinkDown"},
		"/nics/3": {"MACAddress": "52:54:00:00:00:0a"},
		"/nics/4": {"MACAddress": "52:54:00:00:00:04", "Links": {"HostInterface": {@: "/usb"}}},
		"/nics/5": {"MACAddress": "52:54:00:00:00:05", "EthernetInterfaceType": "Virtual"},
		"/nics/6": {"MACAddress": "52:54:00:00:00:06", "PermanentMACAddress": "00:00:00:00:00:00"},
		"/nics/10": {"MACAddress": "52:54:00:00:00:10", "PermanentMACAddress": null},
		"/chassis": {"NetworkAdapters": {@: "/adapters"}},
		"/adapters": {"Members": [{@: "/adapter"}]},
		"/adapter": {"NetworkDeviceFunctions": {@: "/functions"}},
		"/functions": {"Members": [{@: "/f1"}, {@: "/f2"}]},
		"/f1": {"NetDevFuncType": "Ethernet", "Ethernet": {"MACAddress": "52:54:00:00:00:f1"}},
		"/f2": {"NetDevFuncType": "InfiniBand", "Ethernet": {"MACAddress": "52:54:00:00:00:f2"}},
		"/storage": {"Members": [{@: "/raid"}]},
		"/raid": {"Drives": [{@: "/d1"}, {@: "/d2"}, {@: "/d3"}, {@: "/d4"}, {@: "/d5"}], "Volumes": {@: "/volumes"}},
		"/volumes": {"Members": [{@: "/v1"}, {@: "/v2"}, {@: "/v3"}]},
		"/v1": {"RAIDType": "RAID0", "CapacityBytes": 479000000000, "Links": {"Drives": [{@: "/d1/"}]}},
		"/v2": {"VolumeType": "RawDevice", "Links": {"Drives": [{@: "/d2"}]}},
		"/v3": {"RAIDType": "None", "Links": {"Drives": [{@: "/d3"}]}},
		"/d1": {@: "/d1", "SerialNumber": "MEMBER", "CapacityBytes": 480000000000},
		"/d2": {@: "/d2", "SerialNumber": "  PASSED ", "CapacityBytes": 960000000000, "Protocol": "SATA", "MediaType": "SSD"},
		"/d3": {@: "/d3", "SerialNumber": "SHORT", "CapacityBytes": 4000000000000, "Protocol": "SAS", "MediaType": "HDD"},
		"/d4": {@: "/d4", "SerialNumber": "SPARE", "CapacityBytes": 480000000000},
		"/d5": {@: "/d5", "Status": {"State": "Absent"}}
	}`, "@:", `"@odata.id":`)))
}

func TestSurvey(t *testing.T) {
	got, macs, disks := surveyed(t, surveyService(t))
	if got.Model != "R1 [2J" || got.Serial != "ABC1234" || !got.SecureBoot || len(got.Gaps) > 0 ||
		macs != "52:54:00:00:00:0a 52:54:00:00:00:06 52:54:00:00:00:10" || disks != "479//RAID volume 960/ssd/PASSED 4000/hdd/ 480//behind RAID" {
		t.Errorf("got %+v", got)
	}

	s := surveyService(t)
	delete(s.documents, "/d2")
	delete(s.documents[systemPath], "EthernetInterfaces")
	s.documents[systemPath]["Manufacturer"] = []byte(`"Unheard of"`)
	if got, macs, disks := surveyed(t, s); got.Serial+disks != "" || macs != "52:54:00:00:00:f1" || len(got.Gaps) != 1 {
		t.Errorf("with a dead link, NICs only in the Chassis and an unknown vendor, got %+v", got)
	}
}

func TestSurveyStaysWithItsBMC(t *testing.T) {
	other := newMock()
	_, elsewhere := other.serve(t)
	s := surveyService(t)
	s.documents[systemPath]["Storage"] = fmt.Appendf(nil, `{"@odata.id": "@%s/x"}`, elsewhere.Listener.Addr())
	s.intercept = func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if r.URL.Path == "/secure" {
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		}
		return r.URL.Path == "/secure"
	}
	if got, _, _ := surveyed(t, s); len(got.Gaps) != 2 || other.requests > 0 {
		t.Errorf("got %q, and %d requests elsewhere", got.Gaps, other.requests)
	}
}

func TestSurveyGivesUp(t *testing.T) {
	s := surveyService(t)
	s.documents["/more"]["Members@odata.nextLink"] = []byte(`"/more"`)
	var refusing atomic.Bool
	var refusals atomic.Int32
	s.intercept = func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if !refusing.Load() || strings.HasPrefix(r.URL.Path, "/redfish") {
			return false
		}
		refusals.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	target := s.serve(t)
	_, err := target.Survey(t.Context(), time.Minute)
	wantError(t, err, "more than 1000 resources")
	refusing.Store(true)
	if _, err := target.Survey(t.Context(), time.Minute); !IsLoginRefused(err) || refusals.Load() != 1 {
		t.Errorf("got %v after %d refusals", err, refusals.Load())
	}
}

func TestProbeAndSurveyByIPMI(t *testing.T) {
	target := simulate(t).Target
	_, err := Probe(t.Context(), target.BMC)
	must(t, err)
	_, err = target.Survey(t.Context(), time.Minute)
	must(t, err)
	target.Password = "wrong"
	if _, err := target.Survey(t.Context(), time.Minute); !IsLoginRefused(err) {
		t.Errorf("got %v", err)
	}
}
