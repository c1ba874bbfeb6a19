// Package brief shortens text for the messages that people read.
package brief

import (
	"fmt"
	"strings"

	"github.com/docker/go-units"
)

// Line joins the lines of text, with one space between any two words.
func Line(text string) string { return strings.Join(strings.Fields(text), " ") }

// List joins the first of items with commas, and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Size gives a number of bytes to three digits, such as 1.25MB.
func Size[N int64 | uint64](bytes N) string { return units.HumanSizeWithPrecision(float64(bytes), 3) }
