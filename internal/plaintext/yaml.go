package plaintext

import "strings"

// YAMLHint names what may keep a text from being YAML and cannot be seen in a parser's error. It is empty, or starts
// with "; ".
func YAMLHint(text string) string {
	switch {
	case strings.HasPrefix(text, "```"), strings.Contains(text, "\n```"):
		return "; the text is inside a code fence: remove the lines with ```"
	case strings.Contains(text, "\u00a0"):
		return "; the file has no-break spaces, which YAML does not take for spaces"
	case strings.Contains(text, "\n\t"):
		return "; indent with spaces, not tabs"
	}
	return ""
}
