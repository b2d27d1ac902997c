package perm

import (
	"strings"
	"testing"

	"crucible/perm/shell"
)

func expectLines(t *testing.T, g Gate, want Decision, lines ...string) {
	t.Helper()
	for _, line := range lines {
		expect(t, g, want, "bash "+line)
	}
}

const commitWithDocument = "git commit -m \"$(cat <<'EOF'\nDon't call rm (it's gone); see `make`\n\n1) rm x\nEOF\n)\""

func TestAllowedCommands(t *testing.T) {
	g := Gate{Roots: scratch(t, "src/deep/"), Allow: rules(t, "bash(go test:*)", "bash(tail:*)", "bash(git commit:*)", "bash(echo:*)",
		"bash([:*)", "bash([[:*)", "bash(find:*)", "bash(sudo make install)", "bash(rm *.o)", "bash(sh -c 'echo $(date) > a')", "write(src/**)")}
	expectLines(t, g, Allow,
		"cd src && go test ./... 2>&1 | tail -20", "cd "+g.Roots.Project+"/src; go test", "cd src\ngo test\ncd ..\n", "cd src/deep && cd ../..",
		"go test \\\n  -run 'A|B' ./... # all", "go test &>/dev/null || echo \"failed: $?\" >&2", "time go test", "! go test", `"go" 'test'`,
		"git commit -F - <<'EOF'\nDon't $(stop)\nEOF", "git commit -F - <<-EOF\n\tfor $USER\n\tEOF\necho done", "tail <<< \"$x\"", "tail < a",
		`for p in a b; do go test "./$p/..." || echo "${p%/*}"; done`, "if [ -f go.mod ]; then go test; else echo no; fi",
		"[[ -f a && ( $x == b* || $x < c ) ]] && echo", "case $x in a|b) go test;; (*) echo;; esac", "(cd src && go test); { echo; } &",
		"go test | tail; echo ${PIPESTATUS[0]}", "echo '$(a)' \"\\$(a)\" \\`a\\` $'it\\'s; a' a#b $", "", "# nothing",
		"cd src && echo > a", "cd src; echo >> a", "(cd src); echo > src/a", "{ cd src; echo; } > src/a", "cd src/deep && echo > ../a",
		"find . -name '*.go' -exec tail {} +", "sudo make install", "rm *.o", "sh -c 'echo $(date) > a'")
	expectLines(t, g, Ask,
		commitWithDocument, "echo <<EOF\n$(date)\nEOF", "echo ${x:-$(date)}", "echo $((x))", "echo ${x:=1}", "echo ${a[i]}", "echo ${!x}", "echo ${x@P}",
		"echo >(tail)", "PATH=.; go test", "for PATH in .; do go test; done", "go() { echo; }; go test", "echo {PATH}>src/a", "go $x", "$go test",
		"go test; )", "go test &&", "if go test; then echo", "echo <<EOF\nno end", "echo\x00; make", "timeout 5 go test", "go test >&-make; make",
		"cd", "cd -", "cd ~", "cd ..", "cd src/out", "cd $x", "cd -P src", "cd missing; cd ..", "for i in 1 2; do cd src; done", "pushd src",
		"cd src && echo > ../a", "cd missing/../src; echo > a", "(cd src); echo > a", "cd src | echo; echo > a", "cd src & echo > a",
		"echo && cd src; echo > a", "if echo; then cd src; fi; echo > a", "cd src < missing; echo > a", "{ cd src; echo; } > a",
		"echo > src/$x", "echo > src/*", "echo > src/out/a", "echo >& a", "echo &> a", "echo >| a", "echo 2> a", "echo <> a", "> a", "echo > ~/a",
		"echo 1< a > /dev/stdout", "echo < a 1>&0", "tail < /dev/tcp/host/80", "echo > /proc/self/cwd/src/a",
		"find . -exec rm {} +", "sudo make install x", "rm '*.o'", "rm a.o")

	g.Allow = rules(t, "bash(*)")
	expectLines(t, g, Allow, commitWithDocument, "A=1 make > log", "echo 'unclosed")
}

func TestDeniedCommands(t *testing.T) {
	g := Gate{Roots: scratch(t), ApproveAll: true, Deny: rules(t, "bash(rm:*)", "bash(git push:*)")}
	expectLines(t, g, Deny,
		`r""m x`, `r\m x`, `$'\x72\155' x`, `$'rm\0z' x`, "r\\\nm x", "~/bin/rm x", "$dir/rm x", "> log rm x", "2>&1 a[0]=1 b+=2 rm x", ">&-rm x",
		"! rm x", "time -p rm x", "a |& rm x", "a & rm x", "while rm x; do :; done", "until a; do rm x; done", "case a in a) rm x;; esac",
		"case $(rm x) in esac", "for a in $(rm x); do :; done", "for ((i=0;i<2;i++)); do rm x; done", "select a in b; do rm x; done",
		"f() { rm x; }", "function f { rm x; }", "coproc rm x", "a=$(rm x)", "a=(b $(rm x))", "[[ -n $(rm x) ]]", "(( $(rm x) ))", "((rm x) )",
		"echo $(( 1 + $(rm x) ))", "echo ${a:-$(rm x)}", "echo ${a:-<(rm x)}", `echo "${a:-"$(rm x)"}"`, "echo `echo \\`rm x\\``", "cat <(rm x)",
		"echo > $(rm x)", "cat <<EOF\n$(rm x)\nEOF", "cat <<A <<B\nA\n`rm x`\nB", "cat <<A; rm x\nA", "cat <<A\nA\\\n\nrm x\nA",
		"echo $(case a in a) rm x;; esac)", "echo $(# )\nrm x)", "echo a#; rm x", "rm 'unclosed", "rm x; fi",
		"sh <<'EOF'\nrm x\nEOF", "sudo bash -s <<< 'rm x'", "bash -euo pipefail -c 'rm x'", "bash --norc -c -- 'rm x'", `sh -c "rm $f"`,
		"command rm x", "command -p rm x", "exec -a b rm x", "builtin eval rm x", "nohup nice -n 5 rm x &", "nice -5 rm x", "env -i -u A - rm x",
		"env -S 'rm x'", "/usr/bin/env -C / -- A=1 rm x", "sudo -Eubob A=1 rm x", "sudo --user bob -- rm x", "doas -u bob rm x",
		"timeout -k 1 --signal KILL 5s rm x", "timeout --sig=KILL 5 rm x", "stdbuf -oL rm x", "/usr/bin/time -o f rm x", "time -v rm x",
		"xargs -0 -n 1 -P4 rm", "xargs -I {} rm {}", "xargs -i rm {}", `xargs sh -c 'rm "$@"' _`, "busybox rm x", "flock -w 1 f rm x", "flock f -c 'rm x'",
		"su - bob -c 'rm x'", "runuser -u bob -- rm x", "watch -n1 'a; rm x'", "parallel -j2 rm ::: a", "chroot / rm x", "setsid ionice -c3 rm x",
		"prlimit --nofile=9 rm x", "numactl -N 0 rm x", "ssh-agent -t 5 rm x", "xvfb-run -a -s '-screen 0' rm x",
		`find . -exec echo {} \; -execdir rm {} ';'`, "trap 'rm x' EXIT", "alias a='rm -f'",
		"git --no-pager -c a=b --git-dir x push", `git -C "$d" push`, "/usr/bin/git 'push'", "xargs git push")
	expectLines(t, g, Allow,
		commitWithDocument, "command -v rm", "which rm", "man rm", "git rm x", "sudo -u rm ls", "timeout 5 echo rm", "xargs -I rm echo", "env A=rm ls",
		"find . -name rm -exec echo rm {} +", "sh -c 'echo rm' rm", "bash build.sh rm", "bash --version", "env bash -c '[[ a || rm ]]'", ". venv/bin/activate && pytest", "cat > rm",
		"for rm in rm; do echo $rm; done", "case rm in rm) ;; esac", "a=rm", "a=(rm x)", "[ rm = x ]", "[[ a && rm ]]", "echo ${a:-rm}", "echo {rm,x}",
		"i=$((i + 1)); ((i++)); echo ${s:0:7} ${#a[@]} ${a[$i]}", `while IFS= read -r l; do echo "$l"; done < <(ls)`, "~/go/bin/lint ./...",
		"export PATH=$PATH:/opt/bin && env A=$B make", "python3 - <<'EOF'\nimport os\nrm = `x`\nEOF", "cat <<EOF\nrm \\$(rm)\nEOF", "trap - EXIT",
		`echo "${a:-'none'}" "${b%$'\n'}"`, "awk '{ a[$1]++ } END { print $(NF) }' f", "declare -A m=([a]=1)", "f() { echo; }; f", "ls | xargs grep -l rm",
		"git stash push", "git --no-pager stash push", "git log --grep push", `git commit -m "$m"`, `git -C "$d" status`, "git -C push status", "git pull")
	expectLines(t, g, Ask,
		`"$a" x`, "$(echo a) x", "r$a x", "/bin/r? x", "{r,}m x", "sudo $a", "timeout $a x", `eval "$a"`, `sh -c "echo $a"`, `sh -c '"$@"' _ a`,
		"echo a | sh", "bash < f", "source <(a)", "xargs env", "xargs -I{} {} x", `find . -exec {} \;`, "git $a", "xargs git", "echo 'unclosed",
		"a[1 + 1]=2 b", "x='a[$(b)]'; echo $((x))", `echo "${a:-'$(b)'}"`, "echo $\\\n(a)", "ti\\\nme a", "echo $[1]", "ls !(a)",
		"echo $(cat <<A\nA)\nb\nA\n)", "echo >& '$(a)'", "sh -c '[[ a || rm ]]'", "sh -c '((rm x))'", "sh <<A\na &>f rm x\nA")

	g.Deny = rules(t, "bash(rm -rf:*)", "bash(git push --force:*)", "bash(make clean)", "bash(/bin/kubectl delete:*)")
	expectLines(t, g, Deny, "rm -fr x", "rm -r -f x", "rm x -rfv", "git push origin main --force", "make -C src clean", "kubectl -n a delete b")
	expectLines(t, g, Allow, "rm -r x", "rm -- -rf", "rm *.o", "git push --force-with-lease", "make clean all", "make", "kubectl get delete")
	expectLines(t, g, Ask, "make clean $a", "rm $flags x")

	g.Deny = rules(t, "bash(git push*)", "bash(rm -rf /*)", "bash(cat *.env)", "bash(helm * prod)", "bash(npm publish --tag*)", "bash(ls *;)", "bash(echo '*'a)")
	expectLines(t, g, Deny, "git push", "git -C . push origin main", "rm -fr /", "rm -rf /*", "rm -rf /a/b c", "cat -n a/b.env", "helm -v install prod x",
		"npm publish . --tag=a", "ls *", `echo \*a`)
	expectLines(t, g, Allow, "git pull", "git log push", "rm -rf a", "rm /a", "cat a.envy", "helm install test", "npm publish", "ls a", "echo ba")
}

func TestRedirectionsMeetPathDenies(t *testing.T) {
	g := Gate{Roots: scratch(t), ApproveAll: true, Deny: rules(t, "write(src/key)", "write(**/.env)", "write(~/.bashrc)", "read(secret)")}
	expectLines(t, g, Deny, "cd src && echo > key", "cd src; cd out; cd ..; echo > key", "a || cd src; echo > key", "echo > link-to-env",
		"cat > $dir/.env", "sh -c 'cd src; echo > key'", "eval cd src; echo > key", `echo >> "$HOME/.bashrc"`, "cd; echo >> .bashrc", "echo > $PWD/src/key",
		"{ echo; } 2> src/key", "while read l; do :; done < secret", "echo $(< secret)", "cat <<EOF > .env\nA=1\nEOF")
	expectLines(t, g, Allow, "echo > key", "(cd src); echo > key", "sh -c 'cd src'; echo > key", "echo '> .env'", "echo > '~/.bashrc'", "cat < .env")
}

func TestNestingLimit(t *testing.T) {
	g := Gate{Roots: scratch(t), ApproveAll: true, Deny: rules(t, "bash(rm:*)")}
	for open, end := range map[string]string{"( ": " )", "echo $( ": ")", "{ ": "; }", "env ": "", "if a; then ": "; fi"} {
		nested := func(n int, command string) string { return strings.Repeat(open, n) + command + strings.Repeat(end, n) }
		expectLines(t, g, Deny, nested(shell.MaxDepth, "rm x"))
		expectLines(t, g, Allow, nested(shell.MaxDepth, "ls"))
		expectLines(t, g, Ask, nested(shell.MaxDepth+1, "ls"), nested(5000, "rm x"))
	}
}
