package repl

import (
	"crucible/agent/internal/text"
	"crucible/agent/term"
)

// news lists what this version brings, the most useful first.
func news() []text.Phrase {
	return []text.Phrase{
		"/mode look runs commands unasked, where they can change nothing.",
		"At a question, e edits the command and t runs it on your terminal.",
		"/diff shows what a turn changed, and /output all that a call printed.",
		"/model auto picks a cheap or a strong model for each turn.",
		"/rewind takes files and conversation back to an earlier turn.",
		"--sandbox has the Linux kernel confine every command.",
		"/plan has the model plan first; /go reviews the plan line by line.",
		"A line typed during a turn reaches the model at its next step.",
		"/workflow runs saved steps, and /yolo chains them unattended.",
		"crucible audit lists each call of a session, and who allowed it.",
		"--inspect reads code you do not trust, and loads nothing from it.",
		"crucible agent stdio serves editors over ACP.",
	}
}

func (r *repl) welcome() {
	title := term.Bold.Paint("Crucible") + " " + r.version
	if width, _ := r.room(); r.tty.Mode == term.Dumb || width < 30 {
		r.say(title)
	} else {
		r.say(
			term.Red.Paint("  ) ("),
			term.Magenta.Paint(`\`)+term.Yellow.Paint("▄▄▄▄▄")+term.Magenta.Paint("/")+"  "+title,
			term.Magenta.Paint(` \___/`)+"   "+term.Dim.Paint(r.t("a coding agent")))
	}
	r.gap()
	r.tell("Tips: /help lists commands, @path attaches a file, Shift+Tab changes mode.")
	r.tell("New (more in /novidades):")
	r.bullets(news()[:3])
}

func (r *repl) showNews(string) {
	r.tell("New in %s:", r.version)
	r.bullets(news())
}

func (r *repl) bullets(lines []text.Phrase) {
	for _, line := range lines {
		r.hang(term.Dim.Paint("  • "), 4, r.t(line))
	}
}

// checkForUpdate runs in the background.
func (r *repl) checkForUpdate() {
	if newer := r.agent.NewerVersion(r.ctx); newer != "" {
		r.post(func() { r.warn("Version %s is out; this is %s.", newer, r.version) })
	}
}
