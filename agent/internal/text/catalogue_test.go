package text

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func catalogue(t testing.TB) (language Language) {
	if err := json.Unmarshal([]byte(portuguese), &language); err != nil {
		t.Fatal(err)
	}
	return language
}

func TestEveryPhraseIsTranslated(t *testing.T) {
	s, phrases, used := readSource(t), catalogue(t).Phrases, map[Phrase]bool{}
	verb, word, twoWords := verbPattern(), regexp.MustCompile(`[A-Za-z]{2}`), regexp.MustCompile(`[A-Za-z]{2} [a-z]{2}`)
	for _, dir := range []string{"agent/repl", "agent/cli"} {
		for _, found := range s.literalsOf(dir) {
			used[Phrase(found.text)] = used[Phrase(found.text)] || found.isPhrase
			switch verbs := len(verb.FindAllString(found.text, -1)) - strings.Count(found.text, "%%"); {
			case !found.isPhrase && found.inFunction && dir == "agent/repl" && twoWords.MatchString(found.text):
				t.Errorf("%s: %q is no Phrase; text for the model goes into a named constant", found.where, found.text)
			case found.values >= 0 && found.values != verbs:
				t.Errorf("%s: %q is given %d values", found.where, found.text, found.values)
			case found.isPhrase && word.MatchString(found.text) && phrases[Phrase(found.text)] == "":
				t.Errorf("%s: pt.json lacks the phrase %q", found.where, found.text)
			}
		}
	}
	for phrase := range phrases {
		if !used[phrase] {
			t.Errorf("nothing says the phrase %q any more; remove it from pt.json", phrase)
		}
	}
}

func TestTranslationsKeepTheirVerbs(t *testing.T) {
	marks, language := regexp.MustCompile(verbPattern().String()+`|%|\|`), catalogue(t)
	compare := func(english, translated string) {
		if !slices.Equal(marks.FindAllString(english, -1), marks.FindAllString(translated, -1)) ||
			strings.HasSuffix(english, " ") != strings.HasSuffix(translated, " ") {
			t.Errorf("%q does not take the same values as %q", translated, english)
		}
	}
	for english, translated := range language.Phrases {
		compare(string(english), translated)
	}
	for english, translated := range language.Messages {
		compare(english, translated)
	}
}

func TestChoose(t *testing.T) {
	for settings, want := range map[[4]string]string{
		{"", "", "", ""}: "2 lines", {"", "", "", "pt_BR.UTF-8"}: "2 linhas", {"", "", "pt_PT", "en_US"}: "2 linhas",
		{"", "C", "pt_BR", "pt_BR"}: "2 lines", {"", "pt_BR", "C", "C"}: "2 linhas", {"pt", "C", "", ""}: "2 linhas",
		{"PT-br", "", "", ""}: "2 linhas", {"en", "pt_BR", "", ""}: "2 lines",
	} {
		environment := map[string]string{"LC_ALL": settings[1], "LC_MESSAGES": settings[2], "LANG": settings[3]}
		if got := Choose(settings[0], func(name string) string { return environment[name] }).Count(2, "%d line|%d lines"); got != want {
			t.Errorf("%q gave %q", settings, got)
		}
	}
}

func TestMessagesAreRefilled(t *testing.T) {
	language := Language{Messages: map[string]string{
		"cannot read %s: %w": "não deu para ler %s: %w", "cannot read %s: %w; try %d more times": "não deu para ler %s: %w; tente mais %d vezes",
		"it is gone": "sumiu", "%s is busy": "%s está ocupado", ", and said: %s": ", e disse: %s", "it is %d%% full": "está %d%% cheio",
	}}
	for english, want := range map[string]string{
		"cannot read 100%d.txt: it is gone":           "não deu para ler 100%d.txt: sumiu",
		"cannot read a: b is busy":                    "não deu para ler a: b está ocupado",
		"cannot read a: it is gone; try 3 more times": "não deu para ler a: sumiu; tente mais 3 vezes",
		"it is gone, and said: no":                    "sumiu, e disse: no",
		"it is 80% full":                              "está 80% cheio",
		"it is half% full":                            "it is half% full",
		"it is gone\n  it is gone":                    "sumiu\n  sumiu",
		"HTTP 404: it is gone":                        "HTTP 404: sumiu",
		"it is gone for good":                         "it is gone for good",
	} {
		if got := language.Message(english); got != want {
			t.Errorf("%q became %q, want %q", english, got, want)
		}
	}
}

// Filled with plain values, each format must come out as its own translation, and not as another's.
func TestEveryMessageFindsItsTranslation(t *testing.T) {
	language, verb := catalogue(t), verbPattern()
	fill := func(format string) string {
		return verb.ReplaceAllStringFunc(format, func(verb string) string { return map[bool]string{true: "%", false: "7"}[verb == "%%"] })
	}
	for english, translated := range language.Messages {
		if got := language.Message(fill(english)); got != fill(translated) {
			t.Errorf("%q became %q", english, got)
		}
	}
}

func TestComposedErrorsLeaveNoEnglish(t *testing.T) {
	const proxy = "cannot reach u through the proxy p that HTTPS_PROXY names (EOF): check that proxy, or add the host to NO_PROXY"
	for english, want := range map[string]string{
		proxy + "; retry 3 of 3 in 2.5 s": "não foi possível alcançar u pelo proxy p que HTTPS_PROXY indica (EOF): " +
			"confira esse proxy, ou acrescente o host a NO_PROXY; tentativa 3 de 3 em 2.5 s",
		`a command under work created "a"; that was undone, since git and crucible run what these files name`: `um comando no modo ` +
			`work fez isto: criou "a"; isso foi desfeito, pois o git e o crucible executam o que esses arquivos indicam`,
		"Rewound the files to before turn 1.":      "De volta (arquivos) a antes do turno 1.",
		"offset 9 is past the end: it has 3 lines": "o offset 9 passa do fim: o arquivo tem 3 linhas",
		"a.log: 3000 matching lines":               "a.log: 3000 linhas encontradas",
		"cannot edit a.conf: EIO":                  "não foi possível editar a.conf: EIO",
		"ended by signal 15, SIGTERM":              "encerrado por sinal 15, SIGTERM",
	} {
		if got := catalogue(t).Message(english); got != want {
			t.Errorf("%q became %q, want %q", english, got, want)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add("cannot read a: b; c, d. e\nf")
	same := Language{Messages: map[string]string{"cannot read %s: %w": "cannot read %s: %w", "%s, %d%s.": "%s, %d%s."}}
	f.Fuzz(func(t *testing.T, message string) {
		if got := same.Message(message); got != message {
			t.Errorf("%q became %q", message, got)
		}
	})
}
