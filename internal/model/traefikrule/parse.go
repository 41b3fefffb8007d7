// Package traefikrule reads, checks and evaluates the rules of Traefik's routers, in the syntaxes of versions 2 and 3.
package traefikrule

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"regexp"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// The names of the operators in a Condition.
const (
	And = "&&"
	Or  = "||"
	Not = "!"
)

// maxDepth is beyond any rule that a person writes, and keeps a bundle within what a JSON decoder takes.
const maxDepth = 200

// Parse reads a rule, and leaves out its secrets. Like Traefik, it takes the text for a Go expression.
// With an error, which never quotes the text, it returns the hosts that the rule seems to name.
func Parse(text string) (evidence.Condition, error) {
	expression, err := parser.ParseExpr(text)
	if err != nil {
		return guessHosts(text), syntaxError(text, err)
	}
	condition, err := convert(expression, 0)
	if err != nil {
		return guessHosts(text), err
	}
	return condition, nil
}

var (
	errQuotes       = errors.New("its values must be in backticks or double quotes")
	leadingOperator = regexp.MustCompile(`\n\s*(?:&&|\|\|)`)
	hostMatcher     = regexp.MustCompile(`(?i)\bHost(?:SNI|Header)? *[(:]([^();&|]*)`)
	hostName        = regexp.MustCompile(`[\w*][\w.-]*`)
)

func syntaxError(text string, err error) error {
	var list scanner.ErrorList
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("it is empty")
	case strings.Contains(text, "('"):
		return errQuotes
	case leadingOperator.MatchString(text):
		return errors.New("a line may end with && or ||, but not start with one")
	case strings.Count(text, "`")%2 == 1:
		return errors.New("a backtick is not closed")
	case strings.Count(text, "(") != strings.Count(text, ")"):
		return errors.New("its brackets do not pair up")
	case errors.As(err, &list) && len(list) > 0:
		return fmt.Errorf("its syntax is wrong at character %d", list[0].Pos.Offset+1)
	default:
		return errors.New("its syntax is wrong")
	}
}

func guessHosts(text string) evidence.Condition {
	guess := evidence.Condition{Name: "Host"}
	for _, match := range hostMatcher.FindAllStringSubmatch(text, -1) {
		guess.Values = append(guess.Values, hostName.FindAllString(match[1], -1)...)
	}
	return guess
}

func convert(expression ast.Expr, depth int) (evidence.Condition, error) {
	if depth > maxDepth {
		return evidence.Condition{}, errors.New("it is nested too deeply")
	}
	switch node := ast.Unparen(expression).(type) {
	case *ast.CallExpr:
		return convertCall(node)
	case *ast.UnaryExpr:
		if node.Op == token.NOT {
			term, err := convert(node.X, depth+1)
			return evidence.Condition{Name: Not, Terms: []evidence.Condition{term}}, err
		}
	case *ast.BinaryExpr:
		if node.Op != token.LAND && node.Op != token.LOR {
			return evidence.Condition{}, fmt.Errorf("it has the operator %s, in place of && or ||", node.Op)
		}
		joined := evidence.Condition{Name: node.Op.String()}
		for _, operand := range operands(node, node.Op, nil) {
			term, err := convert(operand, depth+1)
			if err != nil {
				return joined, err
			}
			joined.Terms = append(joined.Terms, term)
		}
		return joined, nil
	}
	return evidence.Condition{}, errors.New("it is not made of matchers, such as Host(`example.com`)")
}

// operands flattens a chain of one operator.
func operands(expression ast.Expr, operator token.Token, list []ast.Expr) []ast.Expr {
	if node, binary := expression.(*ast.BinaryExpr); binary && node.Op == operator {
		return operands(node.Y, operator, operands(node.X, operator, list))
	}
	return append(list, expression)
}

func convertCall(call *ast.CallExpr) (evidence.Condition, error) {
	name, named := call.Fun.(*ast.Ident)
	if !named {
		return evidence.Condition{}, errors.New("two matchers have no && or || between them")
	}
	matcher := evidence.Condition{Name: canonical(name.Name)}
	for _, argument := range call.Args {
		literal, isLiteral := ast.Unparen(argument).(*ast.BasicLit)
		if !isLiteral || literal.Kind != token.STRING {
			return matcher, errQuotes
		}
		value, err := strconv.Unquote(literal.Value)
		if err != nil {
			return matcher, errQuotes
		}
		matcher.Values = append(matcher.Values, value)
	}
	hideSecrets(&matcher)
	return matcher, nil
}

// canonical knows the other spellings that Traefik takes: pathprefix, PATHPREFIX and Pathprefix.
func canonical(name string) string {
	if _, known := matchers[name]; known {
		return name
	}
	for known := range matchers {
		lower := strings.ToLower(known)
		if name == lower || name == strings.ToUpper(known) || name == known[:1]+lower[1:] {
			return known
		}
	}
	return name
}

// Text writes a condition as a rule, with a mark for each value that was left out.
func Text(c evidence.Condition) string {
	var parts []string
	for _, term := range c.Terms {
		text := Text(term)
		if term.Name == Or || term.Name == And && c.Name == Not {
			text = "(" + text + ")"
		}
		parts = append(parts, text)
	}
	switch c.Name {
	case Not:
		return Not + strings.Join(parts, "")
	case And, Or:
		return strings.Join(parts, " "+c.Name+" ")
	}
	for _, value := range c.Values {
		if value = shown(value); !strconv.CanBackquote(value) {
			parts = append(parts, strconv.Quote(value))
		} else {
			parts = append(parts, "`"+value+"`")
		}
	}
	return c.Name + "(" + strings.Join(parts, ", ") + ")"
}

// Join is the condition that all terms hold, or any.
func Join(operator string, terms ...evidence.Condition) evidence.Condition {
	if len(terms) == 1 {
		return terms[0]
	}
	return evidence.Condition{Name: operator, Terms: terms}
}

// Matcher is a condition of one matcher.
func Matcher(name string, values ...string) evidence.Condition {
	return evidence.Condition{Name: name, Values: values}
}
