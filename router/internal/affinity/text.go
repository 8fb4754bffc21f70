package affinity

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxText    = 1 << 20
	maxNesting = 6

	// Claude Code opens its system prompt with this block, whose rest can differ in each request.
	attribution = `"x-anthropic-billing-header`
)

// A transcript gathers what a request says, whichever way its JSON spells that.
type transcript struct {
	source  bytes.Buffer // the decoder reads a Buffer in place
	decoder jsontext.Decoder
	text    []byte
	ends    []int // of the messages
	cut     bool  // some text did not fit
}

// add appends the text of one valid JSON value, and ends the part with a zero byte.
func (t *transcript) add(value []byte) {
	t.source = *bytes.NewBuffer(value)
	t.decoder.Reset(&t.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	t.read(0)
	t.text = append(t.text, 0)
}

func (t *transcript) read(depth int) {
	kind := t.decoder.PeekKind()
	if kind != '{' && kind != '[' || depth == maxNesting {
		t.leaf(kind)
		return
	}
	_, err := t.decoder.ReadToken()
	for err == nil {
		switch next := t.decoder.PeekKind(); {
		case next == '}', next == ']', next == jsontext.KindInvalid:
			_, _ = t.decoder.ReadToken() // an error ends the caller's loop too
			return
		case kind == '[' || t.keyHoldsText():
			t.read(depth + 1)
		default:
			err = t.decoder.SkipValue()
		}
	}
}

// keyHoldsText leaves out what clients change between turns: ids, reasoning, cache marks, and the
// arguments of calls.
func (t *transcript) keyHoldsText() bool {
	switch key, _ := t.decoder.ReadValue(); string(key) {
	case `"content"`, `"text"`, `"output"`, `"function"`, `"description"`:
		return true
	}
	return false
}

func (t *transcript) leaf(kind jsontext.Kind) {
	value, err := t.decoder.ReadValue()
	if room := max(0, maxText-len(t.text)); len(value) > room {
		value, t.cut = value[:room], true
	}
	switch {
	case err != nil, len(value) < 1:
	case kind == '0': // a token's id
		t.text = append(append(t.text, value...), ',')
	case kind != '"', len(value) < 2, bytes.HasPrefix(value, []byte(attribution)):
	case bytes.IndexByte(value, '\\') < 0:
		t.text = append(t.text, value[1:len(value)-1]...)
	default:
		t.text, _ = jsontext.AppendUnquote(t.text, value) // of a string cut short, it gives the start
	}
}
