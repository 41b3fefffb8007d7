package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/lasthop/lasthop/internal/render"
)

const (
	// widestText keeps lines readable on a wide terminal.
	widestText = 120
	// logProgressAfter spares a log or a pipe the progress of a run that is quick anyway.
	logProgressAfter = time.Second
)

// terminalWidth is 0 for anything but a terminal.
func (a *app) terminalWidth(w io.Writer) int {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) || a.Getenv("TERM") == "dumb" || !understandsEscapes(file) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return min(width, widestText)
	}
	return widestText
}

func (a *app) style() render.Style {
	width := a.terminalWidth(a.Stdout)
	return render.Style{Width: width, Colour: width > 0 && a.Getenv("NO_COLOR") == ""}
}

// progressLine says on standard error what is being waited for: on one line that is redrawn, or else a line for each change.
type progressLine struct {
	out   io.Writer
	width int
	start time.Time
	shown string
}

func (a *app) progress() *progressLine {
	return &progressLine{out: a.Stderr, width: a.terminalWidth(a.Stderr), start: time.Now()}
}

func (p *progressLine) show(topics []string) {
	if len(topics) == 0 {
		return
	}
	text := "waiting for " + render.Safe(topics[len(topics)-1])
	if len(topics) > 1 {
		text += fmt.Sprintf(", and %d more", len(topics)-1)
	}
	switch elapsed := time.Since(p.start); {
	case p.width > 0:
		line := []rune(fmt.Sprintf("%.0fs %s", elapsed.Seconds(), text))
		_, _ = fmt.Fprint(p.out, "\r\x1b[K"+string(line[:min(len(line), p.width-1)]))
	case text == p.shown || elapsed < logProgressAfter:
		return
	default:
		_, _ = fmt.Fprintln(p.out, "lasthop:", text)
	}
	p.shown = text
}

func (p *progressLine) clear() {
	if p.width > 0 && p.shown != "" {
		_, _ = fmt.Fprint(p.out, "\r\x1b[K")
	}
}
