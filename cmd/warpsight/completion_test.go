package main

import (
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"warpsight ru":                               "words run",
		"warpsight --v":                              "words --version",
		"warpsight completion ":                      "words bash zsh fish",
		"warpsight router diagnose --act":            "words --active",
		"warpsight run --listen-":                    "words --listen-host --listen-port",
		"warpsight run --listen-port ":               "words",
		"warpsight run --cuda-graph-trace ":          "words graph node",
		"warpsight run --engine=sg":                  "words --engine=sglang",
		"warpsight run --summary --report ":          "files",
		"warpsight run --router http://r:1 vl":       "command 1",
		"warpsight run --summary vllm serve --model": "command 3",
		"warpsight run -- --odd ":                    "command 2",
		"warpsight diff before.json ":                "files",
		"warpsight query ":                           "words",
		"/bin/graphsignal-run --summ":                "words --summary",
	} {
		var got []string
		for _, answer := range complete(strings.Split(line, " ")) {
			word, _, _ := strings.Cut(answer, "\t")
			got = append(got, word)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestBashCompletesAcrossItsWordBreaks(t *testing.T) {
	got := shell(t, `bash -c 'source <(warpsight completion bash)
		COMP_LINE="warpsight run --router http://r:1 --engine=sg" COMP_POINT=${#COMP_LINE} COMP_CWORD=10
		COMP_WORDS=(warpsight run --router http : //r : 1 --engine = sg)
		_warpsight && echo "${COMPREPLY[@]}"'`)
	if got != (outcome{stdout: "sglang\n"}) {
		t.Errorf("got %+v", got)
	}
}
