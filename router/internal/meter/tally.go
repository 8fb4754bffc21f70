package meter

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// A tally counts the words and UTF-8 bytes of text. It is fed the inside of JSON strings, escapes
// included, in pieces cut anywhere.
type tally struct {
	bytes, words int64
	inWord       bool
	escape       uint8 // bytes of the current escape seen so far
	code         rune
}

// tokens estimates how many tokens the text has.
func (t *tally) tokens() int64 { return max(t.words, t.bytes/4) }

func (t *tally) add(raw []byte) {
	for len(raw) > 0 {
		if t.escape > 0 || raw[0] == '\\' {
			t.addEscaped(raw[0])
			raw = raw[1:]
			continue
		}
		n := bytes.IndexByte(raw, '\\')
		if n < 0 {
			n = len(raw)
		}
		t.addPlain(raw[:n])
		raw = raw[n:]
	}
}

// addPlain counts text without escapes, in which JSON allows no white space but the blank.
func (t *tally) addPlain(text []byte) {
	if len(text) < 32 || bytes.Contains(text, []byte("  ")) {
		for _, c := range text {
			t.addRune(1, c == ' ')
		}
		return
	}
	// Each inner blank now starts a word, and counting blanks is vectorised.
	last := len(text) - 1
	t.addRune(1, text[0] == ' ')
	t.words += int64(bytes.Count(text[:last], []byte(" ")))
	t.bytes += int64(last)
	t.inWord = text[last] != ' '
}

func (t *tally) addRune(size int, blank bool) {
	t.bytes += int64(size)
	if !blank && !t.inWord {
		t.words++
	}
	t.inWord = !blank
}

func (t *tally) addEscaped(c byte) {
	t.escape++
	switch {
	case t.escape == 1:
		t.code = 0
	case t.escape == 2 && c != 'u':
		t.addRune(1, c == 'n' || c == 't' || c == 'r' || c == 'f')
		t.escape = 0
	case t.escape > 2:
		t.code = t.code<<4 | rune(c&0xf+c>>6*9)&0xf
	}
	if t.escape == uint8(len(`\uXXXX`)) {
		size := utf8.RuneLen(t.code)
		if utf16.IsSurrogate(t.code) {
			size = utf8.UTFMax / 2
		}
		t.addRune(size, t.code == ' ' || t.code == '\n' || t.code == '\t' || t.code == '\r' || t.code == '\f')
		t.escape = 0
	}
}
