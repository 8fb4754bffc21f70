package tap

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestWhatNobodyReadsIsDroppedAndCounted(t *testing.T) {
	tap, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	const offered = 3 * backlog
	for range offered / 4096 {
		tap.Offer(1, make([]byte, 4096))
	}
	tap.Offer(2, []byte("oops"))

	buffer := make([]byte, offered)
	kept, err := unix.Read(int(tap.Stdout.Fd()), buffer)
	dropped := Counter(tap.Dropped)
	if err != nil || kept == 0 || dropped() != uint64(offered-kept) || dropped() != uint64(offered-kept) {
		t.Errorf("of %d bytes, %d were kept and %d dropped: %v", offered, kept, dropped(), err)
	}
	if n, _ := tap.Stderr.Read(buffer); string(buffer[:n]) != "oops" {
		t.Errorf("a full stdout left %q of stderr", buffer[:n])
	}
}
