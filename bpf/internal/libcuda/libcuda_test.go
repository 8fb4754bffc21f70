package libcuda

import (
	"bytes"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSkip(t *testing.T) {
	for text, want := range map[string]uint64{
		"55":                              0,  // push
		"f30f1efa 55":                     4,  // endbr64, push
		"f30f1efa 4157":                   4,  // endbr64, push %r15
		"f30f1efa 4883ec08":               0,  // endbr64, sub: the stack would have moved
		"813d3e4b3b0500ba1c32 7444":       10, // cmp, je
		"813d3e4b3b0500ba1c32 0f84":       10,
		"f30f1efa 813d3e4b3b0500ba1c3274": 14,
		"813d3e4b3b0500ba1c32 55":         0,
		"833d3e4b3b050074":                0, // a shorter cmp
	} {
		var code [16]byte
		if _, err := hex.Decode(code[:], []byte(strings.ReplaceAll(text, " ", ""))); err != nil {
			t.Fatal(err)
		}
		if got := skip(code); got != want {
			t.Errorf("%s: %d, want %d", text, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for path, want := range map[string]bool{
		"r-xp 0 fe:00 12   /usr/lib/libcuda.so.575.57.08": true,
		"r-xp 0 fe:00 12   /my libs/libcuda.so (deleted)": true,
		"r--p 0 fe:00 12   /usr/lib/libcuda.so.1":         false,
		"r-xp 0 fe:00 12   /libcuda.so.d/libcudart.so.12": false,
	} {
		if m, got := parse(1, "7f00-7f10 "+path); got != want || m.ID != "fe:00 12" || m.end != 0x7f10 {
			t.Errorf("%s: %v, %+v", path, got, m)
		}
	}
}

func TestFindAndOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "libcuda.so.1")
	if err := os.WriteFile(path, []byte("not ELF"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	before, _ := Glance(os.Getpid())
	memory, err := unix.Mmap(int(file.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	if after, _ := Glance(os.Getpid()); after.Code == before.Code {
		t.Errorf("a glance does not show the new code: %q", after.Code)
	}

	found, err := Find(os.Getpid())
	if err != nil || len(found) != 1 {
		t.Fatalf("found %v, %v", found, err)
	}
	// Each change closes one more way to the file.
	m := found[0]
	for _, change := range []func(){func() {}, func() { m.start = 0 }, func() { m.inode++ }} {
		change()
		opened, err := m.Open()
		if err != nil {
			t.Fatal(err)
		}
		text, _ := io.ReadAll(opened)
		if _ = opened.Close(); string(text) != "not ELF" {
			t.Errorf("read %q", text)
		}
	}
	m.Path += " (deleted)"
	if _, err := m.Open(); err == nil || !strings.Contains(err.Error(), "restart") {
		t.Errorf("a removed file: %v", err)
	}
	if _, err := Functions(bytes.NewReader([]byte("not ELF"))); err == nil {
		t.Error("a text file has functions")
	}
}
