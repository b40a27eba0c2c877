package mirror

import (
	"net/http"
	"path"
	"time"
)

// slowestBytesPerSecond sets each download's deadline by its size. It is far
// below any real firmware, and gives a 600 MB image over two hours.
const slowestBytesPerSecond = 64 << 10

// Files serves /assets/{sha256}/{any name}. It serves no part of an image or a chart, which may be private.
func (m *Mirror) Files() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sum := path.Base(path.Dir(r.URL.Path)); !m.isFile(sum) || !m.serveBlob(w, r, sum, "application/octet-stream") {
			http.Error(w, "no such asset", http.StatusNotFound)
		}
	})
}

func (m *Mirror) serveBlob(w http.ResponseWriter, r *http.Request, sum, contentType string) (found bool) {
	file, err := m.store.Open(sum)
	if err != nil {
		return false
	}
	defer file.Close()
	m.served.Store(sum, time.Now())
	if info, err := file.Stat(); err == nil {
		allowed := time.Minute + time.Duration(info.Size()/slowestBytesPerSecond)*time.Second
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(allowed))
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Docker-Content-Digest", "sha256:"+sum)
	w.Header().Set("ETag", `"`+sum+`"`)
	http.ServeContent(w, r, "", time.Time{}, file)
	return true
}
