package llm

import "strings"

// A display passes on a reply's text, leaving out what an earlier attempt has shown.
type display struct {
	show    func(string)
	filter  thinkFilter
	shown   []byte
	matched int // how much of shown this attempt has said
}

func (d *display) restart() { d.filter, d.matched = thinkFilter{}, 0 }

func (d *display) write(text string) {
	for text != "" && d.matched < len(d.shown) && text[0] == d.shown[d.matched] {
		text, d.matched = text[1:], d.matched+1
	}
	if text == "" {
		return
	}
	fresh := text
	if d.matched < len(d.shown) {
		// This attempt says something else: go on in a new paragraph, from the word that differs.
		same := string(d.shown[:d.matched])
		fresh = "\n\n" + same[strings.LastIndexAny(same, blanks)+1:] + text
	}
	d.shown = append(d.shown[:d.matched], text...)
	d.matched = len(d.shown)
	if d.show != nil {
		d.show(fresh)
	}
}
