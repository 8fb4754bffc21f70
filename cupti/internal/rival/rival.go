// Package rival recognises, before a command starts, that another tool means to use CUPTI in it.
// Only one can at a time, and the user's own choice comes first.
package rival

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/warpsight/warpsight/cupti/internal/inject"
)

var (
	programs = []string{"nsys", "ncu", "nvprof", "nv-nsight-cu-cli", "cuda-gdb", "compute-sanitizer", "proton"}
	flags    = []string{"--profiler-config", "--torch-profiler-dir", "--ray-workers-use-nsight"}

	variables = []string{
		"VLLM_TORCH_PROFILER_DIR", "VLLM_TORCH_CUDA_PROFILE", "SGLANG_TORCH_PROFILER_DIR", "TLLM_TORCH_PROFILE_TRACE",
		"KINETO_USE_DAEMON", "NSYS_PROFILING_SESSION_ID",
	}
)

// Injected returns the library of another tool that the driver is told to load, or "". The
// variable holds one library, and chaining two is not safe.
func Injected(environ []string) string {
	path := lookup(environ, inject.PathVariable)
	if path == "none" || path == lookup(environ, inject.OwnPathVariable) {
		return ""
	}
	return path
}

// Configured returns the program, flag or variable that sets up another profiler, or "".
func Configured(command, environ []string) string {
	for i, word := range command {
		// After a flag, a word such as "proton" is more likely its value than a program.
		if program := filepath.Base(word); slices.Contains(programs, program) && (i == 0 || !takesValue(command[i-1])) {
			return program
		}
		name, value, _ := strings.Cut(word, "=")
		if option, _, _ := strings.Cut(name, "."); slices.Contains(flags, option) {
			return option
		}
		if slices.Contains(variables, name) && isOn(value) { // as in: env NAME=value command
			return name
		}
	}
	for _, name := range variables {
		if isOn(lookup(environ, name)) {
			return name
		}
	}
	return ""
}

func takesValue(word string) bool {
	return strings.HasPrefix(word, "-") && word != "--" && !strings.Contains(word, "=")
}

func isOn(value string) bool { return value != "" && value != "0" }

func lookup(environ []string, name string) string {
	for _, pair := range environ {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}
