package supervisor

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// witnessName is what ps shows. It leaves out the product's name: a signal sent by name to both
// the witness and the supervisor would pass for one sent to the group.
const witnessName = "signal-witness\x00"

// witnessPlan is all that the forked child needs, since it can neither allocate nor grow its stack.
type witnessPlan struct {
	out, parent uintptr
	name        *byte
	argv        []byte // the memory behind /proc/self/cmdline
	signals     sigset
	report      byte
}

// forkWitness starts a process that writes the number of each signal it gets to out. It is a fork
// with no exec, because a Go program cannot take signals in order: they land on any of its threads.
func forkWitness(out int) (int, error) {
	plan := &witnessPlan{
		out:     uintptr(out),
		parent:  uintptr(os.Getpid()),
		name:    unsafe.StringData(witnessName),
		argv:    argvMemory(),
		signals: allSignals,
	}
	var pid uintptr
	var errno syscall.Errno
	withMask(allSignals, func() { pid, errno = plan.fork() })
	if errno != 0 {
		return 0, errno
	}
	return int(pid), nil
}

// argvMemory returns the block in which the kernel put our arguments. os.Args points into it.
//
//go:nocheckptr
func argvMemory() []byte {
	start, size := unsafe.StringData(os.Args[0]), 0
	for _, arg := range os.Args {
		if arg != "" && uintptr(unsafe.Pointer(unsafe.StringData(arg))) != uintptr(unsafe.Pointer(start))+uintptr(size) {
			break
		}
		size += len(arg) + 1
	}
	if start == nil {
		return nil
	}
	return unsafe.Slice(start, size-1)
}

// fork returns only in the parent. The child has no Go runtime, and makes only raw system calls.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *witnessPlan) fork() (uintptr, syscall.Errno) {
	if pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); pid != 0 {
		return pid, errno
	}
	call(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0)
	call(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(p.name)), 0, 0)
	for i := range p.argv {
		p.argv[i] = witnessName[min(i, len(witnessName)-1)]
	}
	call(unix.SYS_DUP3, p.out, 0, 0, 0)
	if call(unix.SYS_CLOSE_RANGE, 1, 1<<32-1, 0, 0) != 0 { // before Linux 5.9
		for fd := range uintptr(1024) {
			call(unix.SYS_CLOSE, fd+1, 0, 0, 0)
		}
	}
	for call(unix.SYS_GETPPID, 0, 0, 0, 0) == p.parent {
		if sig := call(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&p.signals)), 0, 0, sigsetSize); sig <= uintptr(lastSignal) {
			p.report = byte(sig)
			call(unix.SYS_WRITE, 0, uintptr(unsafe.Pointer(&p.report)), 1, 0)
		}
	}
	for {
		call(unix.SYS_EXIT_GROUP, 0, 0, 0, 0)
	}
}

// call makes a system call, and returns all ones if it fails.
//
//go:nosplit
//go:norace
func call(number, a, b, c, d uintptr) uintptr {
	result, _, _ := syscall.RawSyscall6(number, a, b, c, d, 0, 0)
	return result
}
