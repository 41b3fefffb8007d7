package netfilter

import (
	"slices"
	"strings"
)

const nftPunctuation = "{}(),"

// nftWords splits a line into words, quoted strings and punctuation.
func nftWords(text string) []string { return appendNftWords(make([]string, 0, 16), text) }

func appendNftWords(words []string, text string) []string {
	for text != "" {
		end := 1
		switch c := text[0]; {
		case c == ' ' || c == '\t':
			text = text[1:]
			continue
		case c == '"':
			end = endOfQuote(text, false)
		case strings.IndexByte(nftPunctuation, c) < 0:
			if end = strings.IndexAny(text, nftPunctuation+" \t"); end < 0 {
				end = len(text)
			}
		}
		words, text = append(words, text[:end]), text[end:]
	}
	return words
}

// cursor reads words. Past the end, they are empty.
type cursor struct {
	words []string
	at    int
}

func (c *cursor) done() bool { return c.at >= len(c.words) }

func (c *cursor) peek() string {
	if c.done() {
		return ""
	}
	return c.words[c.at]
}

func (c *cursor) next() string {
	word := c.peek()
	c.at = min(c.at+1, len(c.words))
	return word
}

// take moves past the next word if it is one of some.
func (c *cursor) take(words ...string) bool {
	found := slices.Contains(words, c.peek())
	if found {
		c.at++
	}
	return found
}

// since is the text from an earlier place up to here.
func (c *cursor) since(start int) string {
	return strings.ReplaceAll(strings.Join(c.words[start:c.at], " "), " ,", ",")
}

// braces moves past a block that begins here, and returns what is in it.
func (c *cursor) braces() []string {
	start, depth := c.at, 0
	for !c.done() {
		switch c.next() {
		case "{":
			depth++
		case "}":
			if depth--; depth == 0 {
				return c.words[start+1 : c.at-1]
			}
		}
	}
	return nil
}

// joined reads words that a separator joins, such as "10.0.0.1 . 80".
func (c *cursor) joined(separator string) []string {
	parts := []string{c.next()}
	for c.take(separator) {
		parts = append(parts, c.next())
	}
	return parts
}
