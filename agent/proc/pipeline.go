package proc

import (
	"fmt"
	"regexp"
	"strings"
)

// The shell reports the statuses of its last pipeline by a line that is added to the script, since
// eval forgets them and a trap would clash with the script's own. The report goes out through
// descriptor 97, where the script is unlikely to put a file of its own.
const (
	reportSetup = `exec 97>&3 3>&-; _report() { builtin echo "${@:2}" >&97 || :; return "$1"; }; `
	reportLine  = "\n{ _report $? ${PIPESTATUS[@]} && :; } 2>&-"
)

// canReport reports whether script may have a pipeline, and means the same with reportLine added.
// It does not if it ends in the middle of a command or of a here-document.
func canReport(script string) bool {
	end := strings.TrimSpace(script)
	if !strings.Contains(script, "|") || strings.HasSuffix(end, `\`) || strings.HasSuffix(end, "|") ||
		strings.HasSuffix(end, "&&") || strings.HasSuffix(end, "|&") {
		return false
	}
	for rest := strings.ReplaceAll(script, "<<<", "") + "\n"; ; {
		_, after, found := strings.Cut(rest, "<<")
		if !found {
			return true
		}
		opening, _, _ := strings.Cut(after, "\n")
		word := regexp.MustCompile(`^-?[ \t]*(?:(\w+)|'(\w+)'|"(\w+)")(?:$|[ \t|;&>)])`).FindStringSubmatch(opening)
		if word == nil || strings.Contains(opening, "<<") {
			return false
		}
		if _, rest, found = strings.Cut(after, "\n"+word[1]+word[2]+word[3]+"\n"); !found {
			return false
		}
	}
}

// hiddenFailure describes the commands of a pipeline that failed before its last one. A command
// that SIGPIPE ended, as in "yes | head", has not failed.
func hiddenFailure(report string) string {
	statuses := strings.Fields(report)
	var failures []string
	for i, status := range statuses[:max(len(statuses)-1, 0)] {
		if status != "0" && status != "141" && len(status) <= 3 && strings.Trim(status, "0123456789") == "" {
			failures = append(failures, fmt.Sprintf("command %d of %d in the last pipeline failed with status %s", i+1, len(statuses), status))
		}
	}
	return strings.Join(failures, ", and ")
}
