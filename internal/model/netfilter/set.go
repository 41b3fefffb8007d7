package netfilter

import "slices"

// maxKeyParts is how many fields the kernel lets a key join.
const maxKeyParts = 16

// element is a member of a set or a map.
type element struct {
	// key is nil if it could not be read, so that anything may fit it.
	key  []pattern
	text string
	// data is what a map gives for the key, and act what a verdict map does, once it was needed.
	data []string
	act  action
}

// candidate is an element that a key fits, or may.
type candidate struct {
	*element
	fit truth
}

// elements is a parsed set.
type elements struct {
	all []element
	// lastKey and lastFound spare a large set a search for each way that one packet goes.
	lastKey   []value
	lastFound []candidate
}

// readKey is nil if the packet lacks one of the fields.
func (w *Walk) readKey(fields []*field) []value {
	key := make([]value, len(fields))
	for i, f := range fields {
		if key[i] = f.read(w); key[i].known == absent {
			return nil
		}
	}
	return key
}

// search returns the elements that a key may fit, up to the first that it surely does.
func (w *Walk) search(in *elements, key []value) []candidate {
	if slices.Equal(key, in.lastKey) && w.chooser.Spend(len(in.lastFound)) {
		return in.lastFound
	}
	if !w.chooser.Spend(len(in.all)) {
		return []candidate{{&element{}, maybe}}
	}
	var found []candidate
	for i := range in.all {
		if fit := w.keyFits(key, in.all[i].key); fit != no {
			if found = append(found, candidate{&in.all[i], fit}); fit == yes {
				break
			}
		}
	}
	// Where a stranger fits depends on the rule and the host.
	if !slices.ContainsFunc(key, func(v value) bool { return v.known == stranger }) {
		in.lastKey, in.lastFound = key, found
	}
	return found
}

func (w *Walk) keyFits(key []value, patterns []pattern) truth {
	if len(patterns) != len(key) {
		return maybe
	}
	result := yes
	for i := range key {
		switch fit := w.fits(&key[i], &patterns[i]); {
		case fit == no:
			return no
		case fit == maybe, result == yes:
			result = fit
		}
	}
	return result
}

// isMember tests a key against a set, which a user knows by a name.
func (w *Walk) isMember(in *elements, fields []*field, key []value, name string) answer {
	found := w.search(in, key)
	switch {
	case w.hasChanged(name):
		return perhaps("the packet", "in the changing set "+name)
	case len(found) == 0:
		return so(false)
	case found[len(found)-1].fit == yes:
		return so(true)
	case !slices.ContainsFunc(found, func(c candidate) bool { return c.fit == maybe }):
		if coversAll(found, key) {
			return so(true)
		}
		return answer{is: sometimes}
	}
	return answer{is: maybe, question: keyQuestion(fields, key, name)}
}

func keyQuestion(fields []*field, key []value, patterns string) *question {
	for i := range key {
		if key[i].known != exact {
			q := key[i].question(fields[i], patterns)
			q.lasting = q.lasting && len(key) == 1
			return q
		}
	}
	return &question{subject: "the packet", state: "in " + shortened(patterns)}
}

// coversAll reports whether a key with a random number fits some candidate, whichever it is. Elements never overlap.
func coversAll(found []candidate, key []value) bool {
	part := slices.IndexFunc(key, func(v value) bool { return v.known == random })
	if part < 0 {
		return false
	}
	v := key[part]
	var covered uint64
	for _, c := range found {
		if c.fit == yes {
			return true
		}
		covered += min(c.key[part].high, v.number+v.spread) - max(c.key[part].low, v.number) + 1
	}
	return covered > v.spread
}

// lookUp finds a packet's element in a map, and uses it. Without one, the rule does not match.
func (w *Walk) lookUp(in *elements, fields []*field, use func(*element) verdict) verdict {
	key := w.readKey(fields)
	if key == nil {
		return verdict{flow: nextRule}
	}
	var shares []candidate
	for _, c := range w.search(in, key) {
		switch {
		case c.fit != maybe:
			shares = append(shares, c)
		case c.key == nil:
			return undecided("the map in " + w.current.Place() + " cannot be read")
		case w.survey != nil:
			w.aside(func() verdict { return use(c.element) })
		case w.settle(answer{is: maybe, question: keyQuestion(fields, key, c.text)}):
			return use(c.element)
		}
	}
	ways := len(shares)
	if ways == 0 || shares[ways-1].fit != yes && !coversAll(shares, key) {
		ways++
	}
	way := ways - 1
	if w.survey != nil {
		for _, c := range shares[:way] {
			w.aside(func() verdict { return use(c.element) })
		}
	} else if ways > 1 {
		way = w.chooser.Draw(ways)
	}
	if way == len(shares) {
		return verdict{flow: nextRule}
	}
	return use(shares[way].element)
}
