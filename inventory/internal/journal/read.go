package journal

import (
	"encoding/binary"
	"hash/crc32"
	"strings"
)

// Contents is what a journal holds.
type Contents struct {
	// Records are the whole ones, oldest first, up to the first that is not.
	Records [][]byte
	// Damage is empty unless records may have been lost. Then it is "missing", "cut short" or "damaged".
	Damage string
}

func parse(content []byte, missing bool, epoch string) (c Contents) {
	if epoch == Closed {
		return c
	}
	area, end := content[:min(len(content), recordBytes)], 0
	for record := recordAt(area, epoch); record != nil; record = recordAt(area[end:], epoch) {
		c.Records, end = append(c.Records, record), end+headerBytes+len(record)
	}

	trailed := strings.HasPrefix(epoch, trailedPrefix)
	epochSum, wantEnd, valid := readTrailer(content)
	switch {
	case missing:
		c.Damage = "missing"
	case len(content) < recordBytes, trailed && len(content) < recordBytes+trailerBytes:
		c.Damage = "cut short"
	case trailed && (!valid || epochSum == checksum(epoch, nil) && end < wantEnd):
		c.Damage = "damaged"
	case !trailed && holdsRecord(area[end:], epoch):
		c.Damage = "damaged" // With no trailer, only a later record shows that this was not the end.
	}
	return c
}

// recordAt returns the record with which content begins, or nil.
func recordAt(content []byte, epoch string) []byte {
	if len(content) <= headerBytes {
		return nil
	}
	size, sum, rest := binary.BigEndian.Uint32(content), binary.BigEndian.Uint32(content[4:]), content[headerBytes:]
	if size == 0 || int64(size) > int64(len(rest)) || checksum(epoch, rest[:size]) != sum {
		return nil
	}
	return rest[:size]
}

func holdsRecord(content []byte, epoch string) bool {
	for offset := range content {
		if recordAt(content[offset:], epoch) != nil {
			return true
		}
	}
	return false
}

func readTrailer(content []byte) (epochSum uint32, end int, valid bool) {
	if len(content) < recordBytes+trailerBytes {
		return 0, 0, false
	}
	fields := content[recordBytes:]
	valid = crc32.ChecksumIEEE(fields[:8]) == binary.BigEndian.Uint32(fields[8:])
	return binary.BigEndian.Uint32(fields), int(binary.BigEndian.Uint32(fields[4:])), valid
}
