package netfilter

import "strings"

// warning begins what iptables-nft-save and nft print on their standard error.
const warning = "# Warning: "

func isWarning(line string) bool {
	return strings.HasPrefix(line, warning) && (strings.HasSuffix(line, "-save to see them") || strings.HasSuffix(line, "do not touch!"))
}

// withWholeLines moves each warning to the end of the line that it interrupts. When both streams go to one pipe,
// a warning lands wherever the buffer of the standard output was last flushed.
func withWholeLines(text string) string {
	if !strings.Contains(text, warning) {
		return text
	}
	var whole, held strings.Builder
	whole.Grow(len(text) + 1)
	interrupted := false
	for line := range strings.Lines(text) {
		at := strings.Index(line, warning)
		if at >= 0 && (at > 0 || interrupted) && isWarning(strings.TrimSpace(line[at:])) {
			whole.WriteString(line[:at])
			held.WriteString(line[at:])
			interrupted = true
			continue
		}
		whole.WriteString(line)
		if interrupted && strings.HasSuffix(line, "\n") {
			whole.WriteString(held.String())
			held.Reset()
			interrupted = false
		}
	}
	if interrupted {
		whole.WriteString("\n" + held.String())
	}
	return whole.String()
}
