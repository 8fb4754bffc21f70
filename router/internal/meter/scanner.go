package meter

const (
	// maxDepth is the deepest nesting that a shape reaches, arrays included.
	maxDepth = 8
	// maxToken bounds what is held of a key, a number, an enumeration or an error message.
	maxToken = 384
)

// A scanner reads JSON that is pushed to it in pieces, and reports the values that a shape names.
// JSON libraries pull whole tokens into memory, which would hold a reply's text, at any length.
// This keeps none, and does not validate.
type scanner struct {
	root    *shape
	next    *shape // of the coming value; nil if it is of no interest
	stack   [maxDepth]level
	depth   int
	skipped int // open containers of no interest, below the stack

	inString, inLiteral bool
	escaped, wantKey    bool
	n                   int
	token               [maxToken]byte
}

type level struct {
	shape  *shape
	object bool
}

func (s *scanner) restart(root *shape) {
	s.dropToken()
	s.root, s.next, s.depth, s.skipped = root, root, 0, 0
	s.inString, s.inLiteral, s.escaped, s.wantKey = false, false, false, false
}

func (s *scanner) keep(p []byte) { s.n += copy(s.token[s.n:], p) }

func (s *scanner) dropToken() {
	clear(s.token[:s.n])
	s.n = 0
}

var delimiters = [256]bool{
	'{': true, '}': true, '[': true, ']': true, ',': true, ':': true, '"': true,
	' ': true, '\t': true, '\n': true, '\r': true,
}

func (s *scanner) write(p []byte, f *facts) {
	for len(p) > 0 {
		switch {
		case s.inString:
			p = s.readString(p, f)
		case s.skipped > 0:
			p = s.skip(p)
		case s.inLiteral || !delimiters[p[0]]:
			p = s.readLiteral(p, f)
		default:
			s.delimiter(p[0], f)
			p = p[1:]
		}
	}
}

func (s *scanner) delimiter(c byte, f *facts) {
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		s.open(c == '{', f)
	case '}', ']':
		s.close(f)
	case ',':
		if s.depth > 0 {
			top := s.stack[s.depth-1]
			s.next, s.wantKey = top.shape, top.object
		}
	}
}

func (s *scanner) open(object bool, f *facts) {
	if s.wantKey = false; s.next == nil || s.depth == maxDepth {
		s.next, s.skipped = nil, 1
		return
	}
	if object {
		f.object(s.next.role)
	}
	s.stack[s.depth] = level{s.next, object}
	s.depth++
	s.wantKey = object
}

func (s *scanner) close(f *facts) {
	s.next, s.wantKey = nil, false
	if s.depth = max(s.depth-1, 0); s.depth == 0 {
		s.next = s.root
		f.endEvent()
	}
}

// skip passes over a container of no interest, up to its end or to a string in it.
func (s *scanner) skip(p []byte) []byte {
	for i, c := range p {
		switch c {
		case '"':
			s.inString = true
			return p[i+1:]
		case '{', '[':
			s.skipped++
		case '}', ']':
			if s.skipped--; s.skipped == 0 {
				return p[i+1:]
			}
		}
	}
	return nil
}

func (s *scanner) readString(p []byte, f *facts) []byte {
	end, escaped := 0, s.escaped
	for ; end < len(p) && (escaped || p[end] != '"'); end++ {
		escaped = !escaped && p[end] == '\\'
	}
	s.escaped = escaped
	if s.wantKey || s.next != nil && f.text(s.next.role, p[:end]) {
		s.keep(p[:end])
	}
	if end == len(p) {
		return nil
	}
	switch {
	case s.wantKey:
		s.next, s.wantKey = s.stack[s.depth-1].shape.child(s.token[:s.n]), false
	case s.next != nil && s.n > 0:
		f.word(s.next.role, s.token[:s.n])
	}
	s.inString = false
	s.dropToken()
	return p[end+1:]
}

func (s *scanner) readLiteral(p []byte, f *facts) []byte {
	end := 0
	for end < len(p) && !delimiters[p[end]] {
		end++
	}
	if s.next != nil {
		s.keep(p[:end])
	}
	if s.inLiteral = end == len(p); !s.inLiteral && s.next != nil {
		f.literal(s.next, s.token[:s.n])
		s.dropToken()
	}
	return p[end:]
}
