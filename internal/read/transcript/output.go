package transcript

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// exitNote is how kubectl exec, and our own scripts, report that a command failed.
const exitNote = "command terminated with exit code "

// wrapperNoise starts the lines that sudo, ssh and kubectl exec add to a command's output.
var wrapperNoise = []string{
	exitNote, "[sudo] password for", "sudo: unable to resolve host", "Defaulted container", "Defaulting container", "Warning: Permanently added", "Shared connection to ",
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// isNoise reports whether a line is blank, or not the program's own.
func isNoise(line textLine) bool {
	return line.text == "" || hasAnyPrefix(line.text, wrapperNoise...) || strings.HasPrefix(line.text, "Connection to ") && strings.HasSuffix(line.text, " closed.")
}

// lines returns what the program itself printed, without blank lines.
func (r *run) lines() []textLine { return slices.DeleteFunc(slices.Clone(r.output), isNoise) }

// exitCode is 0 unless the transcript notes a failure.
func (r *run) exitCode() int {
	for _, line := range slices.Backward(r.output) {
		if code, found := strings.CutPrefix(line.text, exitNote); found {
			number, _ := strconv.Atoi(code)
			return number
		}
	}
	return 0
}

// interrupted reports whether timeout or Ctrl-C ended the program.
func (r *run) interrupted() bool {
	return slices.Contains([]int{124, 130, 137, 143}, r.exitCode()) ||
		slices.ContainsFunc(r.output, func(line textLine) bool { return line.text == "Terminated" || strings.HasSuffix(line.text, "^C") })
}

// listsAll reports whether the output is a whole listing, provided that each line of it is understood.
// Silence is an empty one only where an error would have been seen.
func (r *run) listsAll() bool {
	shown := r.whole || r.allResults && slices.ContainsFunc(r.output, func(line textLine) bool { return !isNoise(line) })
	return shown && r.exitCode() == 0 && !r.interrupted() && !strings.Contains(strings.Join(r.words, " "), unexpanded)
}

var missingProgram = regexp.MustCompile(`([\w.-]+): (?:command |applet )?not found$|[Cc]ommand '([\w.-]+)' not found|command not found: ([\w.-]+)$|` +
	`([\w.-]+)\\?": executable file not found|(?:execute|run command|sh:(?: line)?(?: \d+:)?) ['‘]?(?:\S*/)?([\w.-]+)['’]?: No such file`)

// notFound reports whether the shell says that there is no such program. It says so before anything else.
func (r *run) notFound() bool {
	return slices.ContainsFunc(r.output[:min(len(r.output), 4)], func(line textLine) bool {
		match := missingProgram.FindStringSubmatch(line.text)
		return match != nil && strings.Join(match[1:], "") == r.program()
	})
}

var absentPath = regexp.MustCompile(`^\S+: (?:cannot access |can't open |cannot stat |cannot open )?['‘"]?(/[^'’":]*)['’"]?: No such file or directory$`)

// absent returns the path that a line says does not exist, or "".
func absent(line textLine) string {
	if match := absentPath.FindStringSubmatch(line.text); match != nil {
		return match[1]
	}
	return ""
}

// arguments parts a command's flags from its other words. The flags in valued take the next word, which is kept after a space.
func (r *run) arguments(valued ...string) (flags, operands []string) {
	for i := 1; i < len(r.words); i++ {
		switch word := r.words[i]; {
		case slices.Contains(valued, word) && i+1 < len(r.words):
			i++
			flags = append(flags, word+" "+r.words[i])
		case strings.HasPrefix(word, "-"):
			flags = append(flags, word)
		default:
			operands = append(operands, word)
		}
	}
	return flags, operands
}

// after returns the word that follows the first key, or "".
func after(words []string, key string) string {
	if at := slices.Index(words, key); at >= 0 && at+1 < len(words) {
		return words[at+1]
	}
	return ""
}

func numberAfter(words []string, key string) int {
	number, _ := strconv.Atoi(after(words, key))
	return number
}

// parseAll reads one item from each line. ok is false if any line is not understood, as an error message is not.
func parseAll[T any](lines []textLine, parse func(words []string, line int) (T, bool)) (items []T, ok bool) {
	for _, line := range lines {
		words := strings.Fields(line.text)
		if len(words) == 0 {
			continue
		}
		item, ok := parse(words, line.number)
		if !ok {
			return nil, false
		}
		items = append(items, item)
	}
	return items, true
}
