package logqueue

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAnUnreadLogBlocksNobodyAndLossIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		log, stop := Start(slog.New(slog.NewTextHandler(writer, nil)))
		log.Info("first")
		synctest.Wait()
		for range depth + 7 {
			log.With("key", "value").Info("line")
		}
		go func() { stop(); _ = writer.Close() }()
		text, _ := io.ReadAll(reader)
		if n := strings.Count(string(text), "msg=line key=value"); n != depth || !strings.Contains(string(text), "lines_lost=7") {
			t.Errorf("%d lines, starting with %.300s", n, text)
		}
	})
}
