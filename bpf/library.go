package bpf

import (
	"os"

	"github.com/warpsight/warpsight/bpf/internal/kernel"
	"github.com/warpsight/warpsight/bpf/internal/libcuda"
	"github.com/warpsight/warpsight/bpf/internal/uprobe"
)

// This does not compile if there are more APIs than the programs have room for.
const _ = uint(kernel.MaxAPIs - len(libcuda.APIs))

// A library is the probes on one libcuda in one process.
type library struct {
	id     string
	pid    int
	file   *os.File
	kind   uprobe.Kind
	reaper *uprobe.Reaper

	probes         []uprobe.Probe // entry first
	sampledSites   []uprobe.Site
	exact, sampled uprobe.Links
}

// probeLibrary attaches the probes that stay in place. The sampled ones wait for resume.
func probeLibrary(w *watcher, pid int, mapping libcuda.Mapping, timed bool) (_ *library, err error) {
	l := &library{id: mapping.ID, pid: pid, kind: w.host.kind, reaper: &w.reaper}
	if l.file, err = mapping.Open(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.release()
		}
	}()
	functions, err := libcuda.Functions(l.file)
	if err != nil {
		return nil, err
	}

	var sites []uprobe.Site
	for _, f := range functions {
		site := uprobe.Site{Offset: f.Offset, Cookie: cookie(f, timed)}
		switch class := libcuda.APIs[f.API].Class; {
		case l.kind == uprobe.Classic && class != libcuda.Wait: // each one takes 100 ms to remove
		case class == libcuda.Hot && w.Duty < 1:
			site.Cookie |= kernel.Sampled
			l.sampledSites = append(l.sampledSites, site)
		default:
			sites = append(sites, site)
		}
	}

	entry, exit := w.programs.Probes()
	l.probes = []uprobe.Probe{entry}
	if !timed {
		l.exact, err = l.attach(sites, entry)
		return l, err
	}
	// With the return probe first, every call whose start is seen is also timed. The sampled probes
	// go the other way round, so that no return meets a start from an earlier window.
	l.probes = append(l.probes, exit)
	l.exact, err = l.attach(sites, exit, entry)
	return l, err
}

func cookie(f libcuda.Function, timed bool) uint64 {
	cookie := uint64(f.API)
	switch libcuda.APIs[f.API].SizeArgument {
	case 3:
		cookie |= kernel.SizeThird
	case 5:
		cookie |= kernel.SizeFifth
	}
	if f.Superseded {
		cookie |= kernel.Size32Bits
	}
	if !timed {
		cookie |= kernel.Untimed
	}
	return cookie
}

func (l *library) attach(sites []uprobe.Site, probes ...uprobe.Probe) (uprobe.Links, error) {
	links, err := l.kind.Attach(l.file, l.pid, sites, probes...)
	l.reaper.Share(&links)
	return links, err
}

func (l *library) resume() (err error) {
	if !l.sampled.Empty() {
		return nil
	}
	if l.sampled, err = l.attach(l.sampledSites, l.probes...); err != nil {
		l.pause()
	}
	return err
}

func (l *library) pause() { l.sampled.Release() }

func (l *library) release() {
	l.pause()
	l.exact.Release()
	_ = l.file.Close() // it was only read
}
