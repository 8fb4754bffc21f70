package console

import (
	"bytes"
	"slices"
)

// A line is one line of output, taken apart. Its slices point into the original.
type line struct {
	worker []byte // the prefixes that say which process wrote it
	record []byte // vLLM's time and source line, the same on each line of one message
	text   []byte
	logged bool // an error level was cut from the text
	failed bool // it reports an error, by its level or by its words
}

// The forms below are patterns, in which # is a digit and * is anything up to the next character.
var (
	workerPrefixes = []string{
		"(* pid=#*)",   // vLLM and Ray
		"(pid=#*)",     // Ray
		"[rank#*]:",    // PyTorch
		"[default#*]:", // torchrun
		"[#*]<std*>:",  // mpirun
	}
	timeStamps = []string{"[####-##-## ##:##:##*]", "[##/##/####-##:##:##]"}
	levels     = []string{
		"ERROR ", "ERROR:", "[ERROR]", "CRITICAL ", "CRITICAL:", "[CRITICAL]", "FATAL ", "[FATAL]",
		"[TRT-LLM] [E]", "[TRT-LLM] [F]", "[TRT-LLM][ERROR]", "[TensorRT-LLM][ERROR]",
	}
	vllmRecords = []string{"##-## ##:##:##* [*]", "##-## ##:##:##* *]"} // the second from older releases
	// These are kept whole: they come from PyTorch's C++, llama.cpp, a crash of Python, and an
	// uncaught C++ exception.
	bareErrors = []string{"[E### ", "[E#### ", "CUDA error: ", "Fatal Python error: ", "  what():  "}
)

var (
	// SGLang prints no level, so its errors are known by these, after a time stamp.
	stampedPhrases = []string{"hit an exception", "Dumping requests before crash"}
	// These count in any case, alone or after a program's name.
	errorWords = []string{"error:", "fatal:", "panic:"}
	// These look like a program's name, and are not.
	milderLevels = []string{"debug:", "info:", "warn:", "warning:"}
)

func parseLine(text []byte) (l line) {
	whole := text
	for more := true; more; {
		if text, more = cutAny(text, workerPrefixes); more {
			text = cutSpace(text)
		}
	}
	l.worker = bytes.TrimRight(whole[:len(whole)-len(text)], " ")

	text, stamped := cutAny(text, timeStamps)
	if stamped {
		text = cutSpace(text)
	}
	if text, l.logged = cutAny(text, levels); l.logged {
		rest, _ := cutAny(text, vllmRecords)
		if l.record = text[:len(text)-len(rest)]; len(l.record) > 0 || whole[len(whole)-len(text)-1] != ' ' {
			text = cutSpace(rest)
		}
	}
	l.text = text
	l.failed = l.logged || saysError(text) || stamped && containsAny(text, stampedPhrases)
	return l
}

func saysError(text []byte) bool {
	if _, ok := cutAny(text, bareErrors); ok || startsWithAny(text, errorWords) {
		return true
	}
	program, rest, _ := bytes.Cut(text, []byte(" "))
	return bytes.HasSuffix(program, []byte(":")) && startsWithAny(rest, errorWords) && !startsWithAny(program, milderLevels)
}

// cutAny removes the first of patterns that text begins with. None may begin with *.
func cutAny(text []byte, patterns []string) (rest []byte, found bool) {
	if len(text) == 0 {
		return text, false
	}
	for _, pattern := range patterns {
		if pattern[0] == text[0] || pattern[0] == '#' {
			if rest, found = cutPattern(text, pattern); found {
				return rest, true
			}
		}
	}
	return text, false
}

func cutPattern(text []byte, pattern string) (rest []byte, found bool) {
	const reach = 128 // of a *
	for i := range len(pattern) {
		switch want := pattern[i]; {
		case len(text) == 0:
			return nil, false
		case want == '*':
			skip := bytes.IndexByte(text[:min(len(text), reach)], pattern[i+1])
			if skip < 0 {
				return nil, false
			}
			text = text[skip:]
		case want == '#' && text[0]-'0' <= 9, want != '#' && want == text[0]:
			text = text[1:]
		default:
			return nil, false
		}
	}
	return text, true
}

// cutSpace removes only one space, since more are a traceback's indentation.
func cutSpace(text []byte) []byte { return bytes.TrimPrefix(text, []byte(" ")) }

// startsWithAny ignores the case of text.
func startsWithAny(text []byte, words []string) bool {
	for _, word := range words {
		if len(text) >= len(word) && text[0]|0x20 == word[0] && bytes.EqualFold(text[:len(word)], []byte(word)) {
			return true
		}
	}
	return false
}

func containsAny(text []byte, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return bytes.Contains(text, []byte(phrase)) })
}
