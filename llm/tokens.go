package llm

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// leastCut is the fewest tokens that a server leaves of a prompt: most of a 2,048-token window.
const leastCut = 1500

// Tokens guesses how many tokens a text has. Hardly any tokenizer makes fewer than least, and few
// make more than most: numbers, code and most scripts other than Latin take far more than prose.
func Tokens(text string) (least, most int) {
	word, halves := 0, 0 // the length of the word so far, and most in half tokens
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			if word%10 == 0 {
				least++
			}
			word++
		} else {
			word = 0
		}
		switch {
		case r >= utf8.RuneSelf:
			halves += utf8.RuneLen(r)
		case r == ' ':
		case !unicode.IsLower(r) || word%3 == 1:
			halves += 2
		}
	}
	return min(least, len(text)/4), max(halves/2, len(text)/4)
}

// CheckPrompt returns an Overflow if the count in a reply shows that the server did not give the
// model the whole request. Local should have been asked after the reply.
func (r Request) CheckPrompt(reply Reply) *Error {
	counted, window := reply.Usage.Input, r.Local.Window
	cuts := r.Local.Cuts() && window > 0
	full := cuts && counted >= window-window/32
	// Some gateways make up a small count. A real cut leaves much, or else a whole window.
	believable := counted > 0 && (cuts || counted >= leastCut || counted%512 == 0)
	if !full && (!believable || counted >= r.leastTokens(counted, cuts)*9/10) {
		return nil
	}
	if cuts && r.size() < window { // no token is shorter than a byte
		return nil
	}
	e := &Error{Kind: Overflow, Window: window}
	e.text = fmt.Sprintf("the server cut the prompt to %d tokens to fit its context window, so the model did not see all of it: %s", counted, r.Local.Advice())
	return e
}

// leastTokens is a lower bound on the tokens of the request, or 0 if there is no point in
// working it out. With anchored it builds on the server's counts of the earlier requests.
func (r Request) leastTokens(counted int, anchored bool) int {
	if !anchored && counted >= r.size()/4 {
		return 0
	}
	tokens, _ := Tokens(r.System)
	size, thought := Request{System: r.System, Tools: r.Tools}.size(), 0
	for _, m := range r.Messages {
		if anchored && m.Model == r.Model && m.Reasoning.promptSize == size {
			tokens = max(tokens, m.Reasoning.promptTokens-thought/2) // a template may drop earlier reasoning
		}
		text := m.Text()
		least, _ := Tokens(text)
		tokens += least
		thought += len(m.Reasoning.text) + len(m.Content) - len(text)
		size += Request{Messages: []Message{m}}.size()
	}
	return tokens
}
