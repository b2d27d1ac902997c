package route

import (
	"strings"
	"testing"
)

// The prompts are model-labelled.
func TestClassify(t *testing.T) {
	for want, prompts := range map[Tier][]string{
		Fast: {
			"list the tests", "Show me main.go", "please RUN make", "run it.", "  show status\n",
			"lista os testes", "Mostra o diff", "mostre as rotas", "pode rodar o build?", "EXECUTA o script", "lístá tudo",
			"run " + strings.Repeat("é", 116),
		},
		Balanced: {
			"", "add a flag for verbose output", "corrige o erro de login",
			"fix the playlist", "the output is truncated", "listen on port 80", "a showcase page", "tune the runtime", "prune old rows",
			"rename run_tests", "update the debugger's icon", "set debug_level", "bump log4run2",
			"ajusta o rodapé", "a amostra está errada", "o analista pediu um campo", "a rodada acabou", "é realista?",
			"list the tests\nand fix them", "run " + strings.Repeat("é", 117),
			strings.Repeat("é", 600), strings.Repeat("a\n", 8),
		},
		Deep: {
			"refactor the loop", "Investigate the leak", "explain the ARCHITECTURE", "debug this", "I am debugging a race", "(refactoring)",
			"refatora o loop", "investiga o vazamento", "revisa a arquitetura", "faça a REFATORAÇÃO", "refatorac\u0327a\u0303o do módulo", "depure o teste",
			"list what to refactor", "roda e investiga",
			strings.Repeat("é", 601), strings.Repeat("a\r\n", 9), "list " + strings.Repeat("x", 600),
		},
	} {
		for _, prompt := range prompts {
			if got := Classify(prompt, false); got != want {
				t.Errorf("%.40q: got %s, want %s", prompt, got, want)
			}
			if got := Classify(prompt, true); got != Deep {
				t.Errorf("%.40q in plan mode: got %s", prompt, got)
			}
		}
	}
}
