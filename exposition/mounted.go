package exposition

import (
	"net/http"
	"time"
)

// patient lets a reply take as long as it likes, so long as the client keeps reading.
func patient(h http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		writer := patientWriter{w}
		defer writer.renew() // for what net/http writes after the handler
		h.ServeHTTP(writer, r)
	}
}

type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) renew() {
	// This fails only where there is no connection, and so no deadline.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
}

func (w patientWriter) Write(p []byte) (int, error) {
	w.renew()
	return w.ResponseWriter.Write(p)
}

func (w patientWriter) Flush() { _ = w.FlushError() }

func (w patientWriter) FlushError() error {
	w.renew()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
