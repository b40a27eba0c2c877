package store

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"
)

// damageNewestMeta flips a bit in the checksum of the meta page that has the higher transaction number.
func damageNewestMeta(journalPath string) error {
	const number, checksum = 64, 72
	return flip(func(file []byte) int {
		if second := os.Getpagesize(); binary.NativeEndian.Uint64(file[second+number:]) > binary.NativeEndian.Uint64(file[number:]) {
			return second + checksum
		}
		return checksum
	})(strings.TrimSuffix(journalPath, journalSuffix))
}

func TestALostTransactionGivesNoAddressTwice(t *testing.T) {
	f := newFixture(t, widePool...)
	inUse := f.leaseMany(0, 100)
	f.crashAnd(damageNewestMeta)
	f.crash()
	if f.drainPool(inUse); f.LeaseNotice() == "" {
		t.Error("nothing says that addresses are set aside")
	}
}

func TestErasingFreePagesKeepsTheOlderMetaPageUsable(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	must(t, f.apply(widePool...))
	f.crashAnd(damageNewestMeta)
	if !f.State("w1").Installed() || len(f.RollbackNotices()) == 0 {
		t.Errorf("got %+v, and the notices %q", f.State("w1"), f.RollbackNotices())
	}
}
