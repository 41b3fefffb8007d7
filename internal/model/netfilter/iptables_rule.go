package netfilter

import "strings"

// option is a flag of a rule with its arguments, such as "! --dport 80".
type option struct {
	name      string
	arguments []string
	negated   bool
}

// argument is the first one, or empty.
func (o option) argument() string {
	if len(o.arguments) == 0 {
		return ""
	}
	return o.arguments[0]
}

func (o option) String() string {
	text := strings.Join(append([]string{o.name}, o.arguments...), " ")
	if o.negated {
		return "! " + text
	}
	return text
}

// options are those of one match or target.
type options []option

func (all options) find(names ...string) (option, bool) {
	for _, o := range all {
		for _, name := range names {
			if o.name == name {
				return o, true
			}
		}
	}
	return option{}, false
}

func (all options) has(names ...string) bool {
	_, found := all.find(names...)
	return found
}

func (all options) argument(names ...string) string {
	o, _ := all.find(names...)
	return o.argument()
}

func iptablesWords(text string) []string {
	words := make([]string, 0, 24)
	for text = strings.TrimLeft(text, " \t"); text != ""; text = strings.TrimLeft(text, " \t") {
		end := strings.IndexByte(text, ' ')
		if text[0] == '"' {
			end = endOfQuote(text, true)
		} else if end < 0 {
			end = len(text)
		}
		words, text = append(words, text[:end]), text[end:]
	}
	return words
}

// takesAnyWord is the options whose argument may look like another option.
var takesAnyWord = map[string]bool{"--comment": true, "--log-prefix": true, "--nflog-prefix": true, "-j": true, "-g": true, "-A": true}

func parseOptions(words []string) options {
	all := make(options, 0, len(words)/2)
	negated := false
	for i := 0; i < len(words); {
		if words[i] == "!" {
			negated = true
			i++
			continue
		}
		end := i + 1
		if takesAnyWord[words[i]] && end < len(words) {
			end++
		}
		for end < len(words) && words[end] != "!" && words[end][0] != '-' {
			end++
		}
		all = append(all, option{name: words[i], arguments: words[i+1 : end], negated: negated})
		negated, i = false, end
	}
	return all
}

func parseIPTablesRule(r *rule, t *table) {
	if !strings.HasPrefix(r.Text, "-A ") {
		r.do(func(w *Walk) verdict { return undecided(w.current.Place() + " cannot be read") })
		return
	}
	all := parseOptions(iptablesWords(r.Text))[1:]
	var target action
	protocol := ""
	for len(all) > 0 {
		// A short option owns the long ones that follow it.
		head, end := all[0], 1
		for end < len(all) && strings.HasPrefix(all[end].name, "--") {
			end++
		}
		owned := all[1:end]
		all = all[end:]
		switch head.name {
		case "-m":
			r.addMatch(head.argument(), owned)
		case "-j", "-g":
			target = parseTarget(t, head, owned)
		default:
			if head.name == "-p" {
				protocol = head.argument()
			}
			r.when(orUnsure(headerTest(head), head))
			if len(owned) > 0 { // A rule as a person writes it leaves out "-m tcp".
				r.addMatch(protocol, owned)
			}
		}
	}
	if target != nil {
		r.do(target)
	}
}

func orUnsure(t test, o option) test {
	if t == nil {
		return unsure(o.String())
	}
	return t
}

// headerTest is nil for an option that it cannot read.
func headerTest(o option) test {
	switch o.name {
	case "-s":
		return o.comparing(sourceField)
	case "-d":
		return o.comparing(destinationField)
	case "-i":
		return comparing(inField, []pattern{interfacePattern(o.argument())}, o.argument(), o.negated)
	case "-o":
		return comparing(outField, []pattern{interfacePattern(o.argument())}, o.argument(), o.negated)
	case "-p":
		if number, known := protocolKind.number(o.argument()); known && number == 0 {
			return always(so(!o.negated))
		}
		return o.comparing(protocolField)
	case "-f":
		return always(so(o.negated))
	}
	return nil
}

func interfacePattern(text string) pattern {
	name, wildcard := strings.CutSuffix(text, "+")
	return pattern{name: name, wildcard: wildcard}
}

// comparing tests a field against the option's list of patterns. It is nil if they cannot be read.
func (o option) comparing(f *field) test {
	patterns, ok := f.kind.parseList(o.argument())
	if !ok {
		return nil
	}
	return comparing(f, patterns, o.argument(), o.negated)
}

// valueAndMask reads "VALUE[/MASK]".
func valueAndMask(text string) (value, mask uint32, ok bool) {
	valueText, maskText, masked := strings.Cut(text, "/")
	if !masked {
		maskText = "0xffffffff"
	}
	v, valueOK := numberKind.number(valueText)
	m, maskOK := numberKind.number(maskText)
	return uint32(v), uint32(m), valueOK && maskOK
}
