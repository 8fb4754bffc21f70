package supervisor

/*
#include <signal.h>
#include <stdint.h>

static uint64_t ignored_at_birth, blocked_at_birth;

__attribute__((constructor)) static void note_signals_at_birth(void) {
  sigset_t mask;
  sigprocmask(SIG_BLOCK, 0, &mask);
  for (int sig = 1; sig <= 64; sig++) {
    struct sigaction action;
    uint64_t bit = UINT64_C(1) << (sig - 1);
    if (sigaction(sig, 0, &action) == 0 && action.sa_handler == SIG_IGN) ignored_at_birth |= bit;
    if (sigismember(&mask, sig) == 1) blocked_at_birth |= bit;
  }
}

static uint64_t signals_ignored(void) { return ignored_at_birth; }
static uint64_t signals_blocked(void) { return blocked_at_birth; }
*/
import "C"

// signalsAtBirth returns the signals that our parent left ignored and blocked. The Go runtime
// overwrites both before any Go code runs, so a C constructor takes note.
func signalsAtBirth() (ignored, blocked sigset) {
	return sigset(C.signals_ignored()), sigset(C.signals_blocked())
}
