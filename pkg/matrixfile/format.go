// Package matrixfile reads and writes matrix files: documented matrices, custom entries and generated output.
package matrixfile

import (
	"cmp"
	"fmt"
	"strings"
)

// Format is a way to write a matrix down.
type Format string

// The formats. Markdown and AsciiDoc are tables for release documentation.
const (
	CSV      Format = "csv"
	JSON     Format = "json"
	YAML     Format = "yaml"
	Markdown Format = "markdown"
	AsciiDoc Format = "asciidoc" //nolint:revive // the language spells its name so
)

// ParseFormat reads a format's name in any letter case. It also takes "yml", "md" and "adoc".
func ParseFormat(text string) (Format, error) {
	switch name := Format(strings.ToLower(strings.TrimSpace(text))); name {
	case CSV, JSON, YAML, Markdown, AsciiDoc:
		return name, nil
	case "yml":
		return YAML, nil
	case "md":
		return Markdown, nil
	case "adoc":
		return AsciiDoc, nil
	}
	return "", fmt.Errorf("format %q is not one of csv, json, yaml, markdown and asciidoc", text)
}

// Extension returns how a file's name ends, without the dot: "csv", "json", "yaml", "md" or "adoc".
func (f Format) Extension() string {
	switch f {
	case Markdown:
		return "md"
	case AsciiDoc:
		return "adoc"
	}
	return string(cmp.Or(f, CSV))
}
