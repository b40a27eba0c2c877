package store

import (
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

const rollbackNoticeLifetime = 7 * 24 * time.Hour

// RollbackNotices says, for a week after a start has found it so, that the database may have lost its last transaction.
func (s *Store) RollbackNotices() []string {
	found, _ := boltfile.DamagedMetaAt(s.db) // If the record cannot be read, neither can others, which say so.
	if found.IsZero() || s.now().Sub(found) > rollbackNoticeLifetime {
		return nil
	}
	return []string{fmt.Sprintf("the database had a damaged meta page at %s, so the last change before that may be lost; "+
		"repeat it if it is missing, above all a revoked token or a cancelled erase, and check the appliance's disk", found.Format(time.RFC3339))}
}
