package supervisor

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigset is the kernel's signal set: bit n-1 stands for signal n.
type sigset uint64

const (
	allSignals = ^sigset(0)
	lastSignal = syscall.Signal(64)
	sigsetSize = unsafe.Sizeof(sigset(0))
)

func only(sig syscall.Signal) sigset { return 1 << (sig - 1) }

func (s sigset) has(sig syscall.Signal) bool { return s&only(sig) != 0 }

// withMask runs f on a thread that blocks exactly the given signals. Children inherit the mask.
func withMask(blocked sigset, f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var mask, saved unix.Sigset_t
	mask.Val[0] = uint64(blocked)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, &saved) // fails only on a bad pointer
	f()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &saved, nil)
}

// sigaction mirrors struct sigaction of the kernel's include/linux/signal_types.h. The zero value
// is the default action.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     sigset
}

// swapAction installs action, unless it is nil, and returns the one before. SIGKILL and SIGSTOP
// refuse, and need no change.
func swapAction(sig syscall.Signal, action *sigaction) (old sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), sigsetSize, 0, 0)
	return old
}

// raise suffers the default action of sig, behind the back of the Go runtime, which would print a
// stack trace for some signals and swallow others. After a stop it returns once we are continued.
func raise(sig syscall.Signal) {
	withMask(^only(sig), func() {
		handler := swapAction(sig, &sigaction{})
		_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
		swapAction(sig, &handler)
	})
}
