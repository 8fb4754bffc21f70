package locate

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

const sonamePrefix = "libcupti.so."

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func soname(major int) string { return sonamePrefix + strconv.Itoa(major) }

// open does not wait for a writer if path turns out to be a named pipe.
func open(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return f, nil
}

// readHead returns up to limit bytes of a file, and none if it cannot be read.
func readHead(path string, limit int64) []byte {
	f, err := open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, limit)) // a part serves as well
	return head
}

// foreign reports whether path is an ELF file for another architecture.
func foreign(path string) bool {
	const machineOffset = 18
	head := readHead(path, machineOffset+2)
	if len(head) < machineOffset+2 || !strings.HasPrefix(string(head), elf.ELFMAG) {
		return false
	}
	machine := elf.Machine(binary.LittleEndian.Uint16(head[machineOffset:]))
	return elf.Class(head[elf.EI_CLASS]) != elf.ELFCLASS64 || machine != machines[runtime.GOARCH]
}

// sonameMajor returns the CUDA release in a library's soname, or 0.
func sonameMajor(path string) int {
	f, err := open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	library, err := elf.NewFile(f)
	if err != nil {
		return 0
	}
	var major int
	if names, _ := library.DynString(elf.DT_SONAME); len(names) > 0 {
		_, _ = fmt.Sscanf(names[0], sonamePrefix+"%d", &major) // another name leaves it 0
	}
	return major
}
