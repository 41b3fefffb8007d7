package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// JSON reads a stream of objects and Lists. A List's items pass one at a time, so it need not fit in memory.
func (d *Decoder) JSON(r io.Reader) error {
	lines := &lineCounter{Reader: r, line: 1}
	stream := &jsonStream{Decoder: d, tokens: json.NewDecoder(lines), lines: lines}
	for {
		token, err := stream.tokens.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case token == json.Delim('{'):
			err = stream.document()
		case token == json.Delim('['):
			err = stream.items("")
			err = errors.Join(err, stream.finishItems(""))
		default:
			err = errors.New("expected an object or a list")
		}
		if err != nil {
			return stream.placed(err)
		}
	}
}

type jsonStream struct {
	*Decoder
	tokens *json.Decoder
	lines  *lineCounter
	// waiting holds items with no kind of their own, until the list's kind has been read.
	waiting []placedItem
}

type placedItem struct {
	raw  json.RawMessage
	line int
}

func (s *jsonStream) document() error {
	line := s.lines.at(s.tokens.InputOffset())
	fields, isList, kind := map[string]json.RawMessage{}, false, ""
	s.list = nil
	for s.tokens.More() {
		token, err := s.tokens.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		if name == "items" {
			isList = true
			if err := s.itemsField(kind); err != nil {
				return err
			}
			continue
		}
		var value json.RawMessage
		if err := s.tokens.Decode(&value); err != nil {
			return err
		}
		if fields[name] = value; name == "kind" {
			_ = json.Unmarshal(value, &kind) // a kind that is no string is no Kubernetes object
		}
	}
	if _, err := s.tokens.Token(); err != nil {
		return err
	}
	if isList {
		var page struct{ Continue string }
		_ = json.Unmarshal(fields["metadata"], &page) // a List need have no metadata
		s.Continue = page.Continue
		err := s.finishItems(kind)
		s.closeList(kind)
		return err
	}
	raw, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return s.object(raw, s.Kind, line)
}

func (s *jsonStream) itemsField(listKind string) error {
	switch token, err := s.tokens.Token(); {
	case err != nil || token == nil:
		return err
	case token != json.Delim('['):
		return errors.New("items must be a list")
	}
	return s.items(listKind)
}

func (s *jsonStream) items(listKind string) error {
	for s.tokens.More() {
		var raw json.RawMessage
		if err := s.tokens.Decode(&raw); err != nil {
			return err
		}
		line := s.lines.at(s.tokens.InputOffset() - int64(len(raw)))
		before := s.Objects
		if err := s.object(raw, s.itemKind(listKind), line); err != nil {
			return err
		}
		if s.Objects == before && listKind == "" {
			s.waiting = append(s.waiting, placedItem{raw, line})
		}
	}
	_, err := s.tokens.Token()
	return err
}

func (s *jsonStream) finishItems(listKind string) error {
	waiting := s.waiting
	s.waiting = nil
	for _, item := range waiting {
		if err := s.object(item.raw, s.itemKind(listKind), item.line); err != nil {
			return err
		}
	}
	return nil
}

func (s *jsonStream) placed(err error) error {
	var placed *Error
	var syntax *json.SyntaxError
	offset := s.tokens.InputOffset()
	switch {
	case errors.As(err, &placed):
		return placed
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err, offset = errors.New("the JSON is cut off"), s.lines.read-1
	case errors.As(err, &syntax):
		err, offset = fmt.Errorf("broken JSON: %w", err), offset+s.faultInBuffer()
	}
	return &Error{s.at(s.lines.at(offset)), err}
}

// A streaming decoder's SyntaxError has no usable offset, so the value that it choked on is scanned again.
func (s *jsonStream) faultInBuffer() int64 {
	rest, _ := io.ReadAll(s.tokens.Buffered())
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal(rest, new(json.RawMessage)), &syntax) {
		return max(syntax.Offset-1, 0)
	}
	return 0
}

// lineCounter turns offsets, asked for in rising order, into line numbers.
type lineCounter struct {
	io.Reader
	read   int64
	breaks []int64
	line   int
}

func (c *lineCounter) Read(buffer []byte) (int, error) {
	n, err := c.Reader.Read(buffer)
	for from := 0; ; from++ {
		at := bytes.IndexByte(buffer[from:n], '\n')
		if at < 0 {
			break
		}
		from += at
		c.breaks = append(c.breaks, c.read+int64(from))
	}
	c.read += int64(n)
	return n, err
}

func (c *lineCounter) at(offset int64) int {
	for len(c.breaks) > 0 && c.breaks[0] < offset {
		c.breaks, c.line = c.breaks[1:], c.line+1
	}
	return c.line
}
