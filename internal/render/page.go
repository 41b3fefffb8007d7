package render

import (
	"strings"
	"unicode/utf8"
)

// Style is what the output device can do. The zero value suits a pipe.
type Style struct {
	Colour bool
	// Width is where prose is wrapped, or 0 for nowhere. Commands are never wrapped, so that they can be copied.
	Width int
}

// ink is an SGR code.
type ink string

const (
	plain  ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "1;31"
	green  ink = "32"
	yellow ink = "33"
	cyan   ink = "36"
)

// page collects lines. All text goes through Safe on its way in.
type page struct {
	Style
	strings.Builder
}

func (p *page) paint(ink ink, text string) string {
	if !p.Colour || ink == plain || strings.TrimSpace(text) == "" {
		return text
	}
	return "\x1b[" + string(ink) + "m" + text + "\x1b[0m"
}

// lead is the start of a line, painted, and how many columns it takes.
type lead struct {
	text  string
	width int
}

func (p *page) lead(indent int, ink ink, text string, width int) lead {
	text = Safe(text)
	padding := max(width-utf8.RuneCountInString(text), 0)
	return lead{strings.Repeat(" ", indent) + p.paint(ink, text) + strings.Repeat(" ", padding), indent + utf8.RuneCountInString(text) + padding}
}

func (l lead) then(next lead) lead { return lead{l.text + next.text, l.width + next.width} }

// prose writes text after a lead, wrapped to hang under its own start, and then a faint note.
func (p *page) prose(start lead, ink ink, text, note string) {
	const narrowest = 30
	room := p.Width - start.width
	if p.Width == 0 || room < narrowest {
		room = 1 << 30
	}
	hang := "\n" + strings.Repeat(" ", start.width)
	lines := wrap(Safe(text), room)
	last := utf8.RuneCountInString(lines[len(lines)-1])
	for i := range lines {
		lines[i] = p.paint(ink, lines[i])
	}
	p.WriteString(start.text + strings.Join(lines, hang))
	if note = Safe(note); note != "" {
		if last+2+utf8.RuneCountInString(note) <= room {
			hang = "  "
		}
		p.WriteString(hang + p.paint(faint, note))
	}
	p.WriteString("\n")
}

func (p *page) command(start lead, command string) {
	p.WriteString(start.text + p.paint(cyan, Safe(command)) + "\n")
}

func wrap(text string, room int) []string {
	lines, length := []string{""}, 0
	for word := range strings.SplitSeq(text, " ") {
		size := utf8.RuneCountInString(word)
		switch {
		case length == 0:
		case length+1+size > room:
			lines, length = append(lines, ""), 0
		default:
			lines[len(lines)-1], length = lines[len(lines)-1]+" ", length+1
		}
		lines[len(lines)-1], length = lines[len(lines)-1]+word, length+size
	}
	return lines
}
