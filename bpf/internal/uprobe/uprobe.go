// Package uprobe puts probes on the code of one process, and takes them out without waiting.
//
// It knows nothing of what the programs do or of which library they probe.
package uprobe

import (
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// A Kind is one of the kernel's two ways to attach.
type Kind int

const (
	// Multi attaches any number of sites in one step.
	Multi Kind = iota
	// Classic takes a perf event for each site, and CAP_SYS_ADMIN.
	Classic
)

// AttachType is what a program must be loaded with to be attached in this way.
func (k Kind) AttachType() ebpf.AttachType {
	if k == Multi {
		return ebpf.AttachTraceUprobeMulti
	}
	return ebpf.AttachNone
}

// A Site is an offset in a file, with the value that tells a program which site was hit.
type Site struct{ Offset, Cookie uint64 }

// A Probe is a program, and whether it runs when the function returns.
type Probe struct {
	Program *ebpf.Program
	Return  bool
}

// Links hold probes in place.
type Links []link.Link

// Attach puts the probes, in order, on sites of file in the process pid. Other processes that map
// the file are not touched. On an error it also returns the links that it had made.
func (k Kind) Attach(file *os.File, pid int, sites []Site, probes ...Probe) (Links, error) {
	if pid <= 0 { // to the kernel, every process
		return nil, fmt.Errorf("%d is not a pid", pid)
	}
	if len(sites) == 0 {
		return nil, nil
	}
	// The descriptor names the file even if its path is in another mount namespace, or is gone.
	code, err := link.OpenExecutable(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	if err != nil {
		return nil, err
	}
	attach := attachMulti
	if k == Classic {
		attach = attachClassic
	}
	var links Links
	for _, probe := range probes {
		if links, err = attach(links, code, pid, sites, probe); err != nil {
			break
		}
	}
	return links, err
}

func attachMulti(links Links, code *link.Executable, pid int, sites []Site, probe Probe) (Links, error) {
	options := link.UprobeMultiOptions{PID: uint32(pid)}
	for _, site := range sites {
		options.Addresses = append(options.Addresses, site.Offset)
		options.Cookies = append(options.Cookies, site.Cookie)
	}
	attach := code.UprobeMulti
	if probe.Return {
		attach = code.UretprobeMulti
	}
	made, err := attach(nil, probe.Program, &options)
	if err != nil {
		return links, err
	}
	return append(links, made), nil
}

func attachClassic(links Links, code *link.Executable, pid int, sites []Site, probe Probe) (Links, error) {
	attach := code.Uprobe
	if probe.Return {
		attach = code.Uretprobe
	}
	for _, site := range sites {
		made, err := attach("", probe.Program, &link.UprobeOptions{Address: site.Offset, Cookie: site.Cookie, PID: pid})
		if err != nil {
			return links, err
		}
		links = append(links, made)
	}
	return links, nil
}

// closing bounds the threads that are blocked in close at one time.
var closing = make(chan struct{}, 64)

// Release takes the probes out. That is done within milliseconds, but the kernel then holds the
// caller of each close for about 100 ms more. Nothing depends on that wait, so nothing joins it.
func (links Links) Release() {
	for _, held := range links {
		go func() {
			closing <- struct{}{}
			defer func() { <-closing }()
			_ = held.Close() // the descriptor is gone either way
		}()
	}
}
