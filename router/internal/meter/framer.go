package meter

import "bytes"

const byteOrderMark = "\xef\xbb\xbf"

// A line is the kind of the event stream's current line.
type line uint8

const (
	lineName line = iota // no colon yet
	lineJSON
	lineEvent
	lineIgnored
)

// A framer splits an event stream into lines and hands their JSON to a scanner as it passes.
type framer struct {
	line    line
	afterCR bool
	begun   bool // the first field's name, which may follow a byte-order mark, is past
	n       uint8
	word    [16]byte // the field's name, then the event's
}

func (fr *framer) write(p []byte, json *scanner, f *facts) {
	for len(p) > 0 {
		if fr.afterCR && p[0] == '\n' {
			fr.afterCR, p = false, p[1:]
			continue
		}
		end := lineEnd(p)
		fr.add(p[:end], json, f)
		if fr.afterCR = end < len(p) && p[end] == '\r'; end == len(p) {
			return
		}
		fr.endLine(json, f)
		p = p[end+1:]
	}
}

// lineEnd returns the offset of the first CR or LF, or len(p). It looks a window at a time, so
// that a stream with only one of the two is not searched to its end for every line.
func lineEnd(p []byte) int {
	const window = 512
	for start := 0; start < len(p); start += window {
		part := p[start:min(start+window, len(p))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return len(p)
}

// add takes the next part of the current line.
func (fr *framer) add(part []byte, json *scanner, f *facts) {
	if fr.line == lineName {
		name, rest, found := bytes.Cut(part, []byte(":"))
		if fr.keep(name); !found {
			return
		}
		fr.beginValue(json, f)
		part = rest
	}
	switch fr.line {
	case lineJSON:
		json.write(part, f)
	case lineEvent:
		fr.keep(part)
	}
}

func (fr *framer) keep(part []byte) { fr.n += uint8(copy(fr.word[fr.n:], part)) }

func (fr *framer) beginValue(json *scanner, f *facts) {
	name := fr.word[:fr.n]
	if !fr.begun {
		name = bytes.TrimPrefix(name, []byte(byteOrderMark))
	}
	switch string(name) {
	case "data":
		fr.line = lineJSON
	case "error": // llama.cpp's own field
		fr.line, f.Error = lineJSON, true
		json.restart(&errorShape)
	case "event":
		fr.line = lineEvent
	default:
		fr.line = lineIgnored
	}
	fr.n = 0
}

func (fr *framer) endLine(json *scanner, f *facts) {
	switch {
	case fr.line == lineName && fr.n == 0: // a blank line ends the event
		json.restart(&replyShape)
		f.event = event{}
	case fr.line == lineJSON:
		json.write([]byte("\n"), f)
	case fr.line == lineEvent && string(bytes.TrimSpace(fr.word[:fr.n])) == "error":
		f.Error = true
	}
	*fr = framer{afterCR: fr.afterCR, begun: true}
}
