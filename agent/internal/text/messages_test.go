package text

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"strings"
	"testing"
)

// formatOf reads a string, or a sum of strings and values, as a format.
func formatOf(expr ast.Expr) (format string, hasWords bool) {
	if text, ok := constantText(expr); ok {
		return text, true
	}
	if sum, ok := expr.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		left, inLeft := formatOf(sum.X)
		right, inRight := formatOf(sum.Y)
		return left + right, inLeft || inRight
	}
	return "%s", false
}

// isNoticeOrVerdict reports whether a string below these nodes words a notice or the reason for a verdict.
func isNoticeOrVerdict(dir string, stack []ast.Node, notice, verdict *regexp.Regexp) bool {
	for _, node := range stack {
		switch node := node.(type) {
		case *ast.CallExpr:
			if name := types.ExprString(node.Fun); notice.MatchString(name) || dir == "perm" && verdict.MatchString(name) {
				return true
			}
		case *ast.KeyValueExpr:
			if types.ExprString(node.Key) == "Reason" {
				return true
			}
		}
	}
	return false
}

func TestMessagesMatchTheSource(t *testing.T) {
	s, messages, used := readSource(t), catalogue(t).Messages, map[string]bool{}
	notice, verdict := regexp.MustCompile(`\.Noticef?$`), regexp.MustCompile(`^(ask|refusal)$`)
	twoWords := regexp.MustCompile(`[A-Za-z]{2} [a-z]+ [a-z]{2}`)
	for dir, files := range s.packages {
		hasNoREPL := dir == "agent/cli" || dir == "agent/headless" || dir == "agent/acp"
		for _, file := range files {
			ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
				expr, _ := node.(ast.Expr)
				if format, ok := formatOf(expr); ok && !isSum(stack[len(stack)-1]) {
					used[opening(format)] = true
					if messages[format] == "" && !hasNoREPL && twoWords.MatchString(format) && isNoticeOrVerdict(dir, stack, notice, verdict) {
						t.Errorf("%s: pt.json lacks the message %q", s.positions.Position(node.Pos()), format)
					}
				}
				return true
			})
		}
	}
	fileVerb := regexp.MustCompile(`^cannot (read|list|search|write|edit) `) // the source fills it in
	// These are put together from pieces, or come from the standard library.
	composed := regexp.MustCompile(`^(%d ((matching )?lines?|or more)$|Rewound the (files|conversation) to |signal: )`)
	for format := range messages {
		if !used[opening(format)] && !used[fileVerb.ReplaceAllString(format, "cannot %s ")] && !composed.MatchString(format) {
			t.Errorf("nothing says the message %q any more; remove it from pt.json", format)
		} else if strings.TrimSpace(verbPattern().ReplaceAllString(format, "")) == "" {
			t.Errorf("%q would fit any text", format)
		}
	}
}

func isSum(node ast.Node) bool {
	sum, ok := node.(*ast.BinaryExpr)
	return ok && sum.Op == token.ADD
}

// opening leaves out a format's last value, which the source may add in a later step.
func opening(format string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(format, ": "), " %s"), " %d")
}
