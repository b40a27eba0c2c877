package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bougou/go-ipmi"

	"github.com/pilotlight/pilotlight/inventory"
)

// The record IDs that stand for the two ends of the event log, and of the list of sensors.
const firstRecord, lastRecord = 0, 0xffff

// namingLimit is how long the sensors' names are looked for. A server has some hundreds, at one question each.
var namingLimit = 1500 * time.Millisecond

func (s *ipmiSession) events(ctx context.Context) ([]inventory.HardwareEvent, error) {
	records, err := s.endOfSEL(ctx)
	if err != nil {
		err = fmt.Errorf("asked for the event log: %w", err)
	}
	names := s.sensorNames(ctx, records)
	events := make([]inventory.HardwareEvent, len(records))
	for i, record := range records {
		events[i] = selEvent(record, names)
		events[i].Resolved = slices.ContainsFunc(records[i+1:], func(later *ipmi.SEL) bool { return ends(later.Standard, record.Standard) })
	}
	return events, err
}

// endOfSEL returns the newest records, oldest first. They link only forwards, so it guesses where to start: BMCs number
// them in equal steps, though they need not. With an error, it may still return the very last.
func (s *ipmiSession) endOfSEL(ctx context.Context) ([]*ipmi.SEL, error) {
	info, err := s.client.GetSELInfo(ctx)
	if err != nil || info.Entries == 0 {
		return nil, err
	}
	last, _, err := s.selRecord(ctx, lastRecord)
	if err != nil {
		return nil, err
	}
	if first, second, err := s.selRecord(ctx, firstRecord); err == nil && info.Entries > searchedEvents {
		guess := last.RecordID - (searchedEvents-1)*(second-first.RecordID)
		if records, err := s.walkSEL(ctx, guess); err == nil && len(records) >= shownEvents {
			return records, nil
		}
	}
	records, err := s.walkSEL(ctx, firstRecord)
	if err != nil {
		return []*ipmi.SEL{last}, err
	}
	return records, nil
}

func (s *ipmiSession) walkSEL(ctx context.Context, id uint16) (records []*ipmi.SEL, err error) {
	for range lastRecord {
		var record *ipmi.SEL
		if record, id, err = s.selRecord(ctx, id); err != nil {
			return nil, err
		}
		if records = tail(append(records, record), searchedEvents); id == lastRecord {
			return records, nil
		}
	}
	return nil, errors.New("its records link in a circle")
}

// selRecord does without the library's GetSELEntry, which asks a second question for each record.
func (s *ipmiSession) selRecord(ctx context.Context, id uint16) (record *ipmi.SEL, next uint16, err error) {
	var answer ipmi.GetSELEntryResponse
	if err := s.client.Exchange(ctx, &ipmi.GetSELEntryRequest{RecordID: id, ReadBytes: 0xff}, &answer); err != nil {
		return nil, 0, err
	}
	record, err = ipmi.ParseSEL(answer.Data)
	return record, answer.NextRecordID, err
}

type sensor struct {
	owner  ipmi.GeneratorID
	number ipmi.SensorNumber
}

func sensorOf(e *ipmi.SELStandard) sensor { return sensor{e.GeneratorID, e.SensorNumber} }

// sensorNames returns those that it finds in time, such as "DIMM_A1".
func (s *ipmiSession) sensorNames(ctx context.Context, records []*ipmi.SEL) (names map[sensor]string) {
	defer func() { _ = recover() }() // The library trusts the lengths in a sensor's record.
	ctx, cancel := context.WithTimeout(ctx, namingLimit)
	defer cancel()
	names = map[sensor]string{}
	unnamed := func(record *ipmi.SEL) bool { return record.Standard != nil && names[sensorOf(record.Standard)] == "" }
	for id := uint16(firstRecord); id != lastRecord && slices.ContainsFunc(records, unnamed); {
		answer, err := s.client.GetSDR(ctx, id)
		if err != nil {
			break
		}
		id = answer.NextRecordID
		switch sdr, err := ipmi.ParseSDR(answer.RecordData, id); {
		case err != nil:
		case sdr.Full != nil:
			names[sensor{sdr.Full.GeneratorID, sdr.SensorNumber()}] = sdr.SensorName()
		case sdr.Compact != nil:
			names[sensor{sdr.Compact.GeneratorID, sdr.SensorNumber()}] = sdr.SensorName()
		case sdr.EventOnly != nil:
			names[sensor{sdr.EventOnly.GeneratorID, sdr.SensorNumber()}] = sdr.SensorName()
		}
	}
	return names
}

// ends reports whether later is the deassertion of e.
func ends(later, e *ipmi.SELStandard) bool {
	return later != nil && e != nil && later.EventDir == ipmi.EventDirDeassertion && e.EventDir == ipmi.EventDirAssertion &&
		sensorOf(later) == sensorOf(e) && later.EventData.EventReadingOffset() == e.EventData.EventReadingOffset()
}

var severities = map[ipmi.EventSeverity]inventory.Health{
	ipmi.EventSeverityInfo: inventory.HealthOK, ipmi.EventSeverityOK: inventory.HealthOK, ipmi.EventSeverityCritical: inventory.HealthCritical,
}

func selEvent(record *ipmi.SEL, names map[sensor]string) inventory.HardwareEvent {
	e := record.Standard
	if e == nil {
		event := inventory.HardwareEvent{Message: fmt.Sprintf("a vendor's own record, of type %#02x", uint8(record.RecordType))}
		if record.OEMTimestamped != nil {
			event.Time = byASetClock(record.OEMTimestamped.Timestamp)
		}
		return event
	}
	name := cmp.Or(names[sensorOf(e)], fmt.Sprintf("sensor %#02x", uint8(e.SensorNumber)))
	// These bits say that the third byte is the standard's, which for memory is the module (IPMI 2.0, tables 29-6 and 42-3).
	if e.SensorType == ipmi.SensorTypeMemory && e.EventReadingType == ipmi.EventReadingTypeSensorSpecific && e.EventData.EventData1&0x30 == 0x30 {
		name += fmt.Sprintf(", module %d", e.EventData.EventData3)
	}
	event := inventory.HardwareEvent{Time: byASetClock(e.Timestamp), Severity: cmp.Or(severities[e.EventSeverity()], inventory.HealthWarning)}
	what := e.EventString()
	if what == "" {
		what, event.Severity = "a vendor's own event, with the data "+e.EventData.String(), ""
	}
	if e.EventDir == ipmi.EventDirDeassertion {
		what = "no longer: " + what
		// The library rates the end of a fault as it does the fault. The end of what is normal, such as a drive's presence, keeps its rating.
		if start := e.EventReadingType.EventSeverity(e.SensorType, e.EventData, ipmi.EventDirAssertion); severities[start] != inventory.HealthOK {
			event.Severity = inventory.HealthOK
		}
	}
	event.Message = fmt.Sprintf("%s (%s): %s", e.SensorType, name, what)
	return event
}
