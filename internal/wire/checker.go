package wire

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// checker keeps the first fault of a message, and allocates only for a fault.
type checker struct{ err error }

func (c *checker) fail(field, fault string) {
	if c.err == nil {
		c.err = fmt.Errorf("%s %s", field, fault)
	}
}

func (c *checker) require(holds bool, field, fault string) {
	if !holds {
		c.fail(field, fault)
	}
}

func (c *checker) identifier(field, id string) {
	foreign := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:", r)
	}
	if strings.Trim(id, ".") == "" || len(id) > MaxIdentifierBytes || strings.ContainsFunc(id, foreign) {
		c.fail(field, fmt.Sprintf("must be 1 to %d ASCII letters, digits or any of - _ . :", MaxIdentifierBytes))
	}
}

func (c *checker) text(field, text string, limit int) {
	if len(text) > limit {
		c.fail(field, fmt.Sprintf("is longer than %d bytes", limit))
	}
	c.require(utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl), field, "must be UTF-8 with no control characters")
}

func (c *checker) atMost(field string, n, limit int) {
	if n > limit {
		c.fail(field, fmt.Sprintf("has %d entries, and the limit is %d", n, limit))
	}
}

func (c *checker) age(field string, d time.Duration) {
	c.require(d >= 0, field, "must not be negative")
}

func (c *checker) amount(field string, v *float64) {
	c.require(v == nil || *v >= 0 && *v <= math.MaxFloat64, field, "must be finite and not negative")
}

func (c *checker) within(field string, v *float64, low, high float64) {
	if v == nil || *v >= low && *v <= high {
		return
	}
	c.fail(field, fmt.Sprintf("is %g, and must be from %g to %g", *v, low, high))
}
