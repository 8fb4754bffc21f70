//go:build cgo

package supervisor

import "testing"

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	sameAsAlone(t, `trap '' INT QUIT PIPE TERM USR1 TSTP; RUN grep SigIgn /proc/self/status`)
}
