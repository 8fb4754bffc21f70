// Package inject holds the C library that enters the workload, and puts it where the CUDA driver
// can load it. The source is in c/, and `make generate` builds it into lib/.
package inject

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Library is a loadable copy of the injected library.
type Library struct {
	Path   string
	memory *os.File // nil for a copy on disk
}

// InMemory makes a copy that needs no writable or executable folder and can never be left behind.
// Only processes that may look into this one can load it.
func InMemory() (*Library, error) {
	const name, flags = "warpsight-inject.so", unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	fd, err := unix.MemfdCreate(name, flags|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.3, when every one was executable
		fd, err = unix.MemfdCreate(name, flags)
	}
	if err != nil {
		return nil, fmt.Errorf("creating a memory file: %w", err)
	}
	l := &Library{memory: os.NewFile(uintptr(fd), name)}
	if err := l.fill(fd); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Library) fill(fd int) error {
	if _, err := l.memory.Write(image); err != nil {
		return err
	}
	seals := unix.F_SEAL_WRITE | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals); err != nil {
		return fmt.Errorf("sealing a memory file: %w", err)
	}
	// Not getpid: /proc may belong to an outer PID namespace, which knows us by another number.
	self, err := os.Readlink("/proc/self")
	l.Path = filepath.Join("/proc", self, "fd", strconv.Itoa(fd))
	return err
}

// InFolder makes a copy that any user can load. Close removes it.
func InFolder(dir string) (*Library, error) {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) == nil && fs.Flags&unix.ST_NOEXEC != 0 {
		return nil, fmt.Errorf("%s is mounted noexec", dir)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "warpsight-inject-*.so")
	if err != nil {
		return nil, err
	}
	l := &Library{Path: file.Name()}
	_, err = file.Write(image)
	if err = errors.Join(err, file.Chmod(0o555), file.Close()); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// OnDisk reports whether the copy is a file that someone must remove.
func (l *Library) OnDisk() bool { return l.memory == nil }

// Close takes the copy away. Processes that have loaded it keep it.
func (l *Library) Close() error {
	if l.OnDisk() {
		return os.Remove(l.Path)
	}
	return l.memory.Close()
}
