package promapi

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
)

// maxSeconds is the year 2255, within what a time.Duration can span from 1970.
const maxSeconds = 9e9

// A form reads parameters, and keeps the first complaint.
type form struct {
	values url.Values
	err    error
}

func invalid(name string, cause error) error {
	return failure{badData, fmt.Errorf("invalid parameter %q: %w", name, cause)}
}

func (f *form) refuse(name, format string, args ...any) {
	if f.err == nil {
		f.err = invalid(name, fmt.Errorf(format, args...))
	}
}

func (f *form) require(names ...string) {
	for _, name := range names {
		if f.values.Get(name) == "" {
			f.refuse(name, "it is missing")
		}
	}
}

// bounded returns the expressions or selectors under a name.
func (f *form) bounded(name string) []string {
	size := 0
	for _, text := range f.values[name] {
		size += len(text)
	}
	if size > maxQueryBytes {
		f.refuse(name, "longer than %d bytes", maxQueryBytes)
		return nil
	}
	return f.values[name]
}

func (f *form) time(name string, otherwise time.Time) time.Time {
	text := f.values.Get(name)
	if text == "" {
		return otherwise
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 && seconds <= maxSeconds {
		return time.UnixMilli(int64(math.Round(seconds * 1000)))
	}
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil && t.Unix() >= 0 && t.Unix() <= maxSeconds {
		return t.Truncate(time.Millisecond)
	}
	f.refuse(name, "cannot parse %.40q to a valid timestamp, in Unix seconds or RFC 3339", text)
	return otherwise
}

func (f *form) duration(name string, otherwise time.Duration) time.Duration {
	text := f.values.Get(name)
	if text == "" {
		return otherwise
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0.001 && seconds <= maxSeconds {
		return time.Duration(math.Round(seconds*1000)) * time.Millisecond
	}
	if d, err := model.ParseDuration(text); err == nil && d > 0 {
		return time.Duration(d)
	}
	f.refuse(name, "cannot parse %.40q to a valid duration of 1ms or more", text)
	return otherwise
}

// limit returns the most results that the client wants.
func (f *form) limit() int {
	text := f.values.Get("limit")
	if text == "" || text == "0" {
		return math.MaxInt
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		f.refuse("limit", "%.40q is not a whole number", text)
	}
	return n
}
