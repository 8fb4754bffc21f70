package console

import (
	"bytes"
	"slices"
	"time"
)

const (
	maxOpen = 64 // incidents of one stream; past it the oldest is reported as it stands

	settleTime = time.Second      // of silence, after which nothing more belongs to an incident
	maxAge     = 10 * time.Second // even for a traceback that is still arriving
)

// A parser turns one stream into incidents, following each worker on its own.
type parser struct {
	splitter
	report func(*incident)

	now   time.Time
	open  []*incident // at most one for each worker, oldest first
	plain []byte      // a line without its colours
}

func newParser(report func(*incident)) *parser {
	p := &parser{report: report}
	p.handle = p.parse
	return p
}

func (p *parser) feed(chunk []byte, now time.Time) {
	p.now = now
	p.write(chunk)
}

func (p *parser) parse(text []byte) {
	if bytes.IndexByte(text, '\x1b') >= 0 {
		p.plain = uncolour(p.plain[:0], text)
		text = p.plain
	}
	l := parseLine(text)
	if l.text = bytes.TrimRight(l.text, " \t"); len(l.text) == 0 {
		return
	}
	opens := l.opensTraceback()
	if i := slices.IndexFunc(p.open, func(in *incident) bool { return in.worker == string(l.worker) }); i >= 0 {
		switch in := p.open[i]; {
		case in.take(l):
			in.grew = p.now
			return
		case l.failed && !opens && in.midway(): // from another thread, and no reason to cut the traceback
			p.report(newIncident(l, p.now))
			return
		case l.failed || opens || in.stage == announced:
			p.close(i)
		}
	}
	if l.failed || opens {
		if len(p.open) == maxOpen {
			p.close(0)
		}
		p.open = append(p.open, newIncident(l, p.now))
	}
}

func (p *parser) close(i int) {
	p.report(p.open[i])
	p.open = slices.Delete(p.open, i, i+1)
}

// settle reports the incidents that are over by now.
func (p *parser) settle(now time.Time) {
	p.open = slices.DeleteFunc(p.open, func(in *incident) bool {
		over := now.Sub(in.began) >= maxAge || !in.midway() && now.Sub(in.grew) >= settleTime
		if over {
			p.report(in)
		}
		return over
	})
}

// finish reports everything, at the end of the stream.
func (p *parser) finish() {
	p.end(nil)
	for len(p.open) > 0 {
		p.close(0)
	}
}
