// Package glob matches the shell patterns of the configuration.
package glob

import (
	"fmt"
	"path"
	"slices"
)

// Fits is path.Match, except that a lone star also fits values with slashes.
func Fits(pattern, value string) bool {
	ok, _ := path.Match(pattern, value) // A malformed pattern fits nothing.
	return ok || pattern == "*"
}

// FitsAny reports whether one of the patterns fits.
func FitsAny(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Fits(pattern, value) })
}

// Check names the first pattern that is malformed.
func Check(patterns ...string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	return nil
}
