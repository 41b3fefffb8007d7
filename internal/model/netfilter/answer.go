package netfilter

type truth int

const (
	no truth = iota
	yes
	// maybe is not known, while sometimes is known to hold for a share of the packets.
	maybe
	sometimes
)

// answer is the result of a test. One that is maybe holds if its question does, or if it does not when negated.
type answer struct {
	is       truth
	negated  bool
	question *question
}

// question reads as "SUBJECT is STATE". A lasting one has the same answer wherever it is asked.
type question struct {
	subject, state string
	lasting        bool
}

func so(holds bool) answer {
	if holds {
		return answer{is: yes}
	}
	return answer{}
}

func perhaps(subject, state string) answer {
	return answer{is: maybe, question: &question{subject: subject, state: state}}
}

func (a answer) negatedIf(negate bool) answer {
	switch {
	case !negate:
	case a.is == yes || a.is == no:
		return so(a.is == no)
	default:
		a.negated = !a.negated
	}
	return a
}

// unsure is a test that cannot be evaluated.
func unsure(what string) test {
	a := perhaps(`"`+shortened(what)+`"`, "met")
	return func(*Walk) answer { return a }
}

func shortened(text string) string {
	const limit = 48
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return text
}

func always(a answer) test { return func(*Walk) answer { return a } }

func holds(negated bool, check func(*Packet) bool) test {
	return func(w *Walk) answer { return so(check(w.packet) != negated) }
}

// settle has the chooser decide an answer that is neither yes nor no.
func (w *Walk) settle(a answer) bool {
	switch a.is {
	case yes, no:
		return a.is == yes
	case sometimes:
		return w.chooser.Draw(2) == 0
	}
	q := *a.question
	supposed, asked := w.supposed[q]
	if !asked {
		place := " (" + w.current.Place() + ")"
		supposed = w.chooser.Suppose(q.subject+" is not "+q.state+place, q.subject+" is "+q.state+place) == 1
	}
	if q.lasting {
		if w.supposed == nil {
			w.supposed = map[question]bool{}
		}
		w.supposed[q] = supposed
	}
	return supposed != a.negated
}
