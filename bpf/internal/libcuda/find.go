package libcuda

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A Mapping is a libcuda whose code a process has mapped.
type Mapping struct {
	// ID tells files apart.
	ID   string
	Path string

	pid        int
	start, end uint64
	inode      uint64
}

// Find lists the copies of libcuda in a process.
func Find(pid int) ([]Mapping, error) {
	maps, err := os.Open(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	var found []Mapping
	lines := bufio.NewScanner(maps)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte("/libcuda.so")) {
			continue
		}
		m, ok := parse(pid, lines.Text())
		if ok && !slices.ContainsFunc(found, func(known Mapping) bool { return known.ID == m.ID }) {
			found = append(found, m)
		}
	}
	return found, lines.Err()
}

func parse(pid int, line string) (Mapping, bool) {
	m := Mapping{pid: pid, Path: line[strings.IndexByte(line, '/'):]}
	var access, offset, device string
	_, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &m.start, &m.end, &access, &offset, &device, &m.inode)
	m.ID = device + " " + strconv.FormatUint(m.inode, 10)
	return m, err == nil && strings.Contains(access, "x") && strings.HasPrefix(path.Base(m.Path), "libcuda.so")
}

// Open opens the file that is mapped.
func (m Mapping) Open() (*os.File, error) {
	// This is the very file, even if it was replaced since, but it takes CAP_SYS_ADMIN.
	if file, _, err := openRegular(fmt.Sprintf("/proc/%d/map_files/%x-%x", m.pid, m.start, m.end)); err == nil {
		return file, nil
	}
	if strings.HasSuffix(m.Path, " (deleted)") {
		return nil, errors.New("the file is gone; restart the workload, or grant CAP_SYS_ADMIN")
	}
	// The path is from our own root if the file can be reached from there, as in a chroot.
	if file, inode, err := openRegular(m.Path); err == nil {
		if inode == m.inode && sameMounts(m.pid) {
			return file, nil
		}
		_ = file.Close()
	}
	file, _, err := openRegular(fmt.Sprintf("/proc/%d/root%s", m.pid, m.Path))
	return file, err
}

func sameMounts(pid int) bool {
	ours, err := os.Readlink("/proc/self/ns/mnt")
	theirs, theirErr := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	return cmp.Or(err, theirErr) == nil && ours == theirs
}

func openRegular(name string) (*os.File, uint64, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, 0, &fs.PathError{Op: "open", Path: name, Err: cmp.Or(err, fs.ErrInvalid)}
	}
	return file, info.Sys().(*syscall.Stat_t).Ino, nil
}

// A Status is what a glance at a process shows.
type Status struct {
	// Code changes when a library is mapped. Reading it costs far less than Find.
	Code string
	// Filtered is set unless the process is known to have no seccomp filter.
	Filtered bool
}

// Glance reads the status of a process.
func Glance(pid int) (Status, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	field := func(name string) string {
		_, rest, _ := bytes.Cut(status, []byte("\n"+name+":"))
		value, _, _ := bytes.Cut(rest, []byte("\n"))
		return string(bytes.TrimSpace(value))
	}
	return Status{Code: field("VmLib"), Filtered: field("Seccomp") != "0"}, err
}
