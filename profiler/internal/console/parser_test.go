package console

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

type entry struct{ class, message, exception string }

// parse feeds text in chunks of one size.
func parse(text string, size int) (entries []entry) {
	p := newParser(func(in *incident) {
		entries = append(entries, entry{classes[in.class].name, in.message, in.exception.String()})
	})
	for chunk := range slices.Chunk([]byte(text), size) {
		p.feed(chunk, time.Time{})
	}
	p.finish()
	return entries
}

// want checks text whole and byte by byte, and as a terminal would pass it on.
func want(t *testing.T, text string, entries ...entry) {
	t.Helper()
	for _, text := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
		for _, size := range []int{1, 1 << 20} {
			if got := parse(text, size); !slices.Equal(got, entries) {
				t.Errorf("%.300q in chunks of %d:\n got %q\nwant %q", text, size, got, entries)
				return
			}
		}
	}
}

func prefixed(prefix, text string) string {
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n"
}

const (
	vllm   = "ERROR 03-14 09:26:53 [core.py:718] "
	frames = tracebackHead + "\n  File \"engine.py\", line 9, in step\n    run(batch)\n    ^^^^^^^^^^\n"
	keyErr = frames + "KeyError: 'a'"
	oom    = frames + "torch.OutOfMemoryError: tried to allocate 2 GiB"
)

func TestErrorLines(t *testing.T) {
	for _, prefix := range []string{
		vllm, "CRITICAL 03-14 09:26:53 [a.py:1] ", "ERROR 03-14 09:26:53.120 [a.py:1] ", "ERROR 03-14 09:26:53 engine.py:1] ",
		"ERROR ", "ERROR: ", "ERROR:", "ERROR:    ", "[ERROR] ", "CRITICAL: ", "FATAL ",
		"[2026-03-14 09:26:53] ERROR: ", "[2026-03-14 09:26:53,120 TP1] [ERROR] ",
		"[TRT-LLM] [E] ", "[03/14/2026-09:26:53] [TRT-LLM] [E] ", "[TRT-LLM][ERROR] ", "[TensorRT-LLM][ERROR] ",
		"(Worker_TP1 pid=12) " + vllm, "\x1b[1;36m(EngineCore_DP0 pid=7)\x1b[0;0m \x1b[31mERROR\x1b[0m 03-14 09:26:53 [a.py:1] ",
		"(RayWorkerWrapper pid=3, ip=10.0.0.2) ERROR ", "[rank0]: ERROR ", "(Worker pid=1) [rank10]: ERROR ",
		"[default0]:ERROR ", "[1,0]<stderr>:ERROR ",
		"\r 10%|#  | 1/10 [00:01<00:09]\rERROR ", "\rLoading:  20%|## | 2/10 [00:02<00:08, 1it/s](Worker pid=1) " + vllm,
	} {
		want(t, prefix+"it [broke]\n", entry{"engine", "it [broke]", ""})
	}
	for _, whole := range []string{
		"error: no model", "Fatal: no model", "FATAL: no model", "panic: nil map", "vllm: error: unknown flag",
		"main.cu:3:1: ERROR: bad", "[E314 09:26:53.1 socket.cpp:9] timed out", "Fatal Python error: Aborted",
	} {
		want(t, whole, entry{"engine", whole, ""})
	}
	want(t, "terminate called after throwing an instance of 'c10::Error'\n  what():  CUDA error: unknown\n",
		entry{"cuda_error", "what():  CUDA error: unknown", ""})
	want(t, "[2026-03-14 09:26:53] Dumping requests before crash.\n", entry{"engine", "Dumping requests before crash.", ""})
	want(t, "ERROR a\x00\xff\x1b]0;b\n", entry{"engine", "a���]0;b", ""})
}

var ordinary = []string{
	"INFO 03-14 09:26:53 [loggers.py:123] Engine 000: Avg prompt throughput: 812.3 tokens/s, Running: 12 reqs",
	"\x1b[1;36m(APIServer pid=1)\x1b[0;0m INFO:     10.0.0.7:51234 - \"POST /v1/chat/completions HTTP/1.1\" 200 OK",
	"[2026-03-14 09:26:53 TP0] Decode batch. #running-req: 12, #token: 4096, gen throughput (token/s): 901.2",
	"WARNING 03-14 09:26:53 [a.py:1] CUDA error ahead? " + tracebackHead,
	"\rLoading:  20%|##   | 2/10 [00:02<00:08, 1.00it/s]",
	"[TRT-LLM] [W] ERROR rate is high", "[rank0]:[W314 09:26:53.1 a.cpp:1] slow", "WARNING: error: none",
	"ERRORS: 0", "no error: fine", "  error: indented", "the Scheduler hit an exception", "KeyError: 'a'", vllm,
}

func TestOrdinaryLinesCostNoAllocation(t *testing.T) {
	text := strings.Join(ordinary, "\n") + "\n"
	want(t, text)
	p, chunk := newParser(nil), []byte(text)
	if n := testing.AllocsPerRun(10, func() { p.feed(chunk, time.Time{}) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestTracebacks(t *testing.T) {
	chain := oom + "\n\n" + chainLinks[0] + "\n\n" + keyErr + "\n\n" + chainLinks[1] + "\n\n" + frames + "app.<locals>.Dead"
	cuda := frames + "RuntimeError: CUDA error: launch failed"
	group := "\n  |   File \"a.py\", line 1\n  | ExceptionGroup: 1\n  +-+---- 1 ----\n    | " + tracebackHead + "\n    | DistBackendError\n    +----"
	for name, c := range map[string]struct {
		text    string
		entries []entry
	}{
		"alone":          {keyErr + "\nbye\n", []entry{{"engine", tracebackHead, keyErr}}},
		"twice":          {keyErr + "\n" + oom, []entry{{"engine", tracebackHead, keyErr}, {"gpu_oom", tracebackHead, oom}}},
		"after an error": {vllm + "failed\n" + oom, []entry{{"gpu_oom", "failed", oom}}},
		"long after one": {"ERROR a\nINFO b\n" + keyErr, []entry{{"engine", "a", ""}, {"engine", tracebackHead, keyErr}}},
		"cut short":      {frames, []entry{{"engine", tracebackHead, strings.TrimSpace(frames)}}},
		"chained":        {chain, []entry{{"gpu_oom", tracebackHead, chain}}},
		"rank prefix":    {prefixed("[rank1]: ", chain), []entry{{"gpu_oom", tracebackHead, chain}}},
		"level prefix":   {prefixed("ERROR ", keyErr), []entry{{"engine", tracebackHead, keyErr}}},
		"vLLM":           {prefixed("(Worker pid=1) "+vllm, "died\n"+chain), []entry{{"gpu_oom", "died", chain}}},
		"vLLM in a loop": {prefixed(vllm, "died\n"+keyErr+"\ndied\n"+keyErr), []entry{{"engine", "died", keyErr}, {"engine", "died", keyErr}}},
		"vLLM with advice": {
			prefixed(vllm, cuda+"\nTry again.\n") + "ERROR 03-14 09:26:53 [b.py:2] next",
			[]entry{{"cuda_error", tracebackHead, cuda + "\nTry again."}, {"engine", "next", ""}},
		},
		"advice before a chain": {
			cuda + "\nTry again.\n\n" + chainLinks[0] + "\n\n" + keyErr,
			[]entry{{"cuda_error", tracebackHead, cuda + "\n\n" + chainLinks[0] + "\n\n" + keyErr}},
		},
		"SGLang": {
			"[2026-03-14 09:26:53 TP1] Scheduler hit an exception: " + oom,
			[]entry{{"gpu_oom", "Scheduler hit an exception: " + tracebackHead, oom}},
		},
		"uvicorn": {"ERROR:    " + keyErr, []entry{{"engine", tracebackHead, keyErr}}},
		"group": {
			"ERROR: app\n  + Exception Group " + tracebackHead + group,
			[]entry{{"nccl", "app", "  + Exception Group " + tracebackHead + group}},
		},
		"other output inside": {
			frames + "INFO:     GET /health\nERROR:    elsewhere\nstep 3 done\nKeyError: 'a'",
			[]entry{{"engine", "elsewhere", ""}, {"engine", tracebackHead, keyErr}},
		},
	} {
		t.Run(name, func(t *testing.T) { want(t, c.text, c.entries...) })
	}
}

func TestInterleavedWorkers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var (
		queues  [][]string
		entries []entry
		text    strings.Builder
	)
	for rank := range 8 {
		e := entry{"engine", fmt.Sprint("rank ", rank), fmt.Sprint(frames, "ValueError: ", rank)}
		lines := prefixed(fmt.Sprintf("(Worker_TP%d pid=%d) %s", rank, rank+10, vllm), e.message+"\n"+e.exception)
		queue := slices.Collect(strings.Lines(lines))
		text.WriteString(queue[0])
		queues, entries = append(queues, queue[1:]), append(entries, e)
	}
	for len(queues) > 0 {
		i := random.IntN(len(queues))
		text.WriteString(queues[i][0])
		if queues[i] = queues[i][1:]; len(queues[i]) == 0 {
			queues = slices.Delete(queues, i, i+1)
		}
	}
	want(t, text.String(), entries...)
}

func TestLongTracebackKeepsBothEndsAndItsClass(t *testing.T) {
	deep := strings.Repeat("  File \"é.py\", line 1, in again\n", 2000)
	text := frames + deep + "OutOfMemoryError\n\n" + chainLinks[0] + "\n\n" + frames + deep + "ValueError: the end"
	advice := strings.Repeat("\nadvice", 2000)
	for _, text := range []string{text, text + strings.Repeat("\xff", 9000), prefixed(vllm, text+advice)} {
		got := parse(text, 4096)
		if len(got) != 1 || got[0].class != "gpu_oom" {
			t.Fatalf("got %.200q", got)
		}
		e := got[0].exception
		if len(e) > 4096 || !strings.HasPrefix(e, frames) || !strings.Contains(e, " lines omitted") || !strings.Contains(e, "\nValueError: the end") {
			t.Errorf("%d bytes:\n%s", len(e), e)
		}
	}
}

func TestClasses(t *testing.T) {
	for message, class := range map[string]string{
		"CUDA error: out of memory":                     "gpu_oom",
		"HIP out of memory":                             "gpu_oom",
		"CUBLAS_STATUS_ALLOC_FAILED":                    "gpu_oom",
		"out of memory before CUDA":                     "engine",
		"CUBLAS_STATUS_NOT_SUPPORTED":                   "cuda_error",
		"ProcessGroupNCCL saw an illegal memory access": "cuda_error",
		"ncclUnhandledCudaError":                        "nccl",
		"cuda error":                                    "engine",
	} {
		want(t, "ERROR "+message, entry{class, message, ""})
	}
}

func TestMemoryIsBounded(t *testing.T) {
	reported := 0
	p := newParser(func(*incident) { reported++ })
	for pid := range 1000 {
		p.feed(fmt.Appendf(nil, "(Worker pid=%d) ERROR a\n", pid), time.Time{})
	}
	p.feed([]byte("ERROR "), time.Time{})
	for range 100 {
		p.feed(bytes.Repeat([]byte{0xfe}, 100_000), time.Time{})
	}
	if len(p.open) != maxOpen || cap(p.partial) > 2*maxLine {
		t.Errorf("%d incidents and %d bytes are held", len(p.open), cap(p.partial))
	}
	if p.finish(); reported != 1001 {
		t.Errorf("%d errors, want 1001", reported)
	}
}

func FuzzParser(f *testing.F) {
	f.Add(strings.Join(ordinary, "\n"), uint8(7))
	f.Add(prefixed("(Worker pid=1) "+vllm, "died\n"+oom+"\n"+chainLinks[0]+"\n"+keyErr), uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		whole := parse(text, len(text)+1)
		if pieces := parse(text, int(size)+1); !slices.Equal(whole, pieces) {
			t.Errorf("whole: %q\nin pieces: %q", whole, pieces)
		}
		for _, e := range whole {
			all := e.message + e.exception
			if len(e.message) > 1024 || len(e.exception) > 4096 || !utf8.ValidString(all) || strings.ContainsAny(all, "\x1b\r\x00") {
				t.Errorf("entry %q", e)
			}
		}
	})
}

func BenchmarkOrdinaryLines(b *testing.B) {
	p, chunk := newParser(nil), []byte(strings.Repeat(strings.Join(ordinary[:5], "\n")+"\n", 100))
	b.SetBytes(int64(len(chunk)))
	b.ReportAllocs()
	for b.Loop() {
		p.feed(chunk, time.Time{})
	}
}
