package kernel

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"github.com/warpsight/warpsight/bpf/internal/uprobe"
)

// Programs are the loaded programs with their maps. Only Interrupt is safe for concurrent use.
type Programs struct {
	loaded *ebpf.Collection
	hooks  uprobe.Links
	ring   *ringbuf.Reader
	record ringbuf.Record

	clockOffset time.Duration

	timings table[bpfTimingKey, bpfTiming]
	threads table[bpfThreadKey, bpfOffCpu]
	losses  [bpfLossLOSSES]uint64
}

// Load loads the programs, and attaches those that follow the process tree and, with sched, the
// scheduler. They do nothing until Follow is called.
func Load(kind uprobe.Kind, sched bool) (*Programs, error) {
	spec, err := loadBpf()
	if err != nil {
		return nil, err
	}
	spec.Programs[bpfProgOnCall].AttachType = kind.AttachType()
	spec.Programs[bpfProgOnReturn].AttachType = kind.AttachType()
	if err := spec.Variables[bpfVarReasonOfCall].Set(reasonOfCall()); err != nil {
		return nil, err
	}
	if !sched {
		delete(spec.Programs, bpfProgOnSwitch)
		delete(spec.Programs, bpfProgOnWakeup)
		spec.Maps[bpfMapThreads].MaxEntries = 1
	}

	// The kernel's type information takes megabytes, and is not needed again.
	defer debug.FreeOSMemory()
	loaded, err := ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Cache: btf.NewCache()})
	if err != nil {
		return nil, err
	}
	p := &Programs{loaded: loaded, clockOffset: clockOffset()}
	p.timings.source, p.threads.source = loaded.Maps[bpfMapTimings], loaded.Maps[bpfMapThreads]
	if err := p.start(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Programs) start() (err error) {
	if p.ring, err = ringbuf.NewReader(p.loaded.Maps[bpfMapEvents]); err != nil {
		return err
	}
	for name, program := range p.loaded.Programs {
		if program.Type() != ebpf.Tracing || name == bpfProgSeed {
			continue
		}
		hook, err := link.AttachTracing(link.TracingOptions{Program: program})
		if err != nil {
			return fmt.Errorf("attach %s: %w", name, err)
		}
		p.hooks.Add(hook)
	}
	return nil
}

// Close unloads everything.
func (p *Programs) Close() {
	p.hooks.Release()
	if p.ring != nil {
		_ = p.ring.Close() // it was only read
	}
	p.loaded.Close()
}

// Probes returns what to attach to a function: its entry probe and its return probe.
func (p *Programs) Probes() (entry, exit uprobe.Probe) {
	return uprobe.Probe{Program: p.loaded.Programs[bpfProgOnCall]},
		uprobe.Probe{Program: p.loaded.Programs[bpfProgOnReturn], Return: true}
}

// A probe's cookie is the number of its API, below MaxAPIs, with these flags.
const (
	Sampled    = uint64(bpfCookieCOOKIE_SAMPLED)     // counted only while a window is open
	Untimed    = uint64(bpfCookieCOOKIE_UNTIMED)     // has no return probe
	SizeThird  = uint64(bpfCookieCOOKIE_SIZE_THIRD)  // the third argument is a number of bytes
	SizeFifth  = uint64(bpfCookieCOOKIE_SIZE_FIFTH)  // the fifth is
	Size32Bits = uint64(bpfCookieCOOKIE_SIZE_32BITS) // and only its lower half counts

	MaxAPIs = len(bpfMark{}.CallSince)
)

// HaveTypes returns an error unless the kernel describes its own types.
func HaveTypes() error {
	if _, err := btf.LoadKernelSpec(); err != nil {
		return errors.New("the kernel's type information is missing: use a kernel built with CONFIG_DEBUG_INFO_BTF, and let /sys/kernel/btf be read")
	}
	return nil
}
