package doctor

import (
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Link checks that an interface is up and has carrier.
func Link(iface *net.Interface) Check {
	const name = "interface"
	switch {
	case iface.Flags&net.FlagUp == 0:
		return Fail.Of(name, "%s is down; run: ip link set %[1]s up", iface.Name)
	case iface.Flags&net.FlagRunning == 0:
		return Fail.Of(name, "%s has no carrier; check the cable and the switch port", iface.Name)
	case iface.Flags&net.FlagBroadcast == 0:
		return Fail.Of(name, "%s cannot broadcast, which netboot needs; choose another --interface", iface.Name)
	}
	return OK.Of(name, "%s is up and has carrier", iface.Name)
}

// Clock checks the time, from which certificates and the machines take theirs.
func Clock() Check {
	state, err := unix.Adjtimex(&unix.Timex{}) // With no mode set, it only reads.
	return judgeClock(time.Now(), err == nil && state != unix.TIME_ERROR)
}

func judgeClock(now time.Time, synchronised bool) Check {
	const (
		name = "clock"
		// A dead battery gives a year before this program's, and garbage one far after.
		firstYear, lastYear = 2026, 2060
	)
	reading := now.UTC().Format("2006-01-02 15:04 UTC")
	switch {
	case synchronised:
		return OK.Of(name, "%s, synchronised", reading)
	case now.Year() < firstYear || now.Year() > lastYear:
		return Fail.Of(name, "%s cannot be right, and certificates would carry it; "+
			"set it with date --set, or run: timedatectl set-ntp true", reading)
	}
	return Warn.Of(name, "%s, not synchronised; check it by hand on an isolated rack, else run: timedatectl set-ntp true", reading)
}

// Disk checks that the data directory can be written, and has room.
func Disk(dataDir string, assetsStored bool) Check {
	// The daemon creates the directory, inside the nearest one that exists.
	var stat unix.Statfs_t
	dir := filepath.Clean(dataDir)
	err := unix.Statfs(dir+"/", &stat)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		err = unix.Statfs(dir+"/", &stat)
	}
	if err == nil {
		err = unix.Access(dir, unix.W_OK)
	}
	if err != nil {
		return Fail.Of("disk", "cannot write to %s: %v; run as the daemon's user, or choose another --data-dir", dir, err)
	}
	return judgeSpace(dataDir, float64(stat.Bavail)*float64(stat.Bsize)/1e9, assetsStored)
}

func judgeSpace(dir string, freeGB float64, assetsStored bool) Check {
	const (
		name = "disk"
		// leastGB is for the database, and the copies of this binary that each start makes.
		leastGB, assetsGB = 0.5, 3.0
	)
	switch {
	case freeGB < leastGB:
		return Fail.Of(name, "only %.1f GB free for %s; make room, or choose another --data-dir", freeGB, dir)
	case freeGB < assetsGB && !assetsStored:
		return Warn.Of(name, "%.1f GB free for %s, and a rack's assets take about %.0f; make room, or choose another --data-dir",
			freeGB, dir, assetsGB)
	}
	return OK.Of(name, "%.1f GB free for %s", freeGB, dir)
}
