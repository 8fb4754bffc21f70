//go:build cgo

package device

import "github.com/NVIDIA/go-nvml/pkg/dl"

const libraryName = "libnvidia-ml.so.1"

// symbols says which functions the library has. go-nvml binds each at its first call, and the
// loader ends the process if it is missing, so every call is preceded by a question here.
type symbols struct {
	library *dl.DynamicLibrary
	known   map[string]bool
}

func loadSymbols() (symbols, error) {
	library := dl.New(libraryName, dl.RTLD_LAZY|dl.RTLD_GLOBAL)
	return symbols{library, map[string]bool{}}, library.Open()
}

func (s symbols) have(names ...string) bool {
	for _, name := range names {
		found, asked := s.known[name]
		if !asked {
			found = s.library.Lookup(name) == nil
			s.known[name] = found
		}
		if !found {
			return false
		}
	}
	return true
}
