package structure

import (
	"go/types"
	"path"
	"strings"
)

// An effectRule gives one kind of effect to some names of a package. A name is "Function",
// "Variable" or "Type.Method", and may have a * for any text.
type effectRule struct{ pkg, names, kind string }

const (
	pure   = ""
	system = "syscall golang.org/x/sys/unix"
)

// effectRules is read from the top, and the first match decides. A package that is made for I/O ends
// with *, so a name that nobody has thought about counts as an effect.
var effectRules = []effectRule{
	{"os", "Is* SameFile Expand NewSyscallError *Error.* Signal.* ProcessState.* File.Name Root.Name Interrupt Kill", pure},
	{"os", "Args *env Environ ExpandEnv LookupEnv User*Dir TempDir Get* Hostname Executable Chdir", "environment"},
	{"os", "Stdin Stdout Stderr", "standard streams"},
	{"os", "Exit *Process Process.*", "processes"},
	{"os", "*", "files"},
	{"os/exec", "*Error.* Cmd.String", pure},
	{"os/exec", "*", "processes"},
	{"os/signal", "*", "signals"},
	{"os/user", "*Error.*", pure},
	{"os/user", "*", "environment"},
	{"path/filepath", "EvalSymlinks Glob Walk WalkDir", "files"},
	{"path/filepath", "Abs", "environment"},
	{"io/fs", "Glob Lstat Read* Stat WalkDir *FS.* File.* DirEntry.Info", "files"},
	{"io/ioutil", "*File *Dir", "files"},
	{"archive/zip", "OpenReader", "files"},
	{"text/template html/template", "*ParseFiles *ParseGlob", "files"},
	{"time", "LoadLocation", "files"},
	{"mime", "TypeByExtension ExtensionsByType", "files"},
	{"crypto/x509", "SystemCertPool Certificate.Verify", "files"},
	{"crypto/tls", "LoadX509KeyPair", "files"},
	{"plugin", "*", "files"},

	{"fmt", "Print* Scan*", "standard streams"},
	{"log log/slog", "*", "standard streams"},
	{"runtime/debug", "PrintStack SetCrashOutput", "standard streams"},
	{"golang.org/x/term", "*", "terminal"},

	{"net", "JoinHostPort SplitHostPort Parse* CIDRMask IPv* IP.* IPMask.* IPNet.* *Addr.* *Error.*", pure},
	{"net/http", "CanonicalHeaderKey DetectContentType StatusText Parse* NewRequest* NoBody Header.* Cookie.* *Error.*", pure},
	{"net/http", "Request.Context Request.WithContext Request.Clone Request.*BasicAuth Response.Location", pure},
	{"net/http", "ProxyFromEnvironment", "environment"},
	{"net net/http net/http/httputil net/rpc net/smtp log/syslog", "*", "network"},
	{"crypto/tls", "Dial* Listen NewListener Client Server Conn.*", "network"},

	{system, "Errno.* Signal.* WaitStatus.* FdSet.* Time*.* NsecTo* SignalName ErrnoName SignalNum Byte*String Major Minor Mkdev CmsgLen CmsgSpace", pure},
	{system, "UnixRights ParseUnixRights ParseSocketControlMessage *.SetLen *.SetControllen *.SetIovlen", pure},
	{system, "*env Environ Get*id Getpgrp Getwd Uname", "environment"},
	{system, "Exec ForkExec StartProcess Exit Kill Tgkill Wait* Pidfd* Setsid Setpgid", "processes"},
	{system, "Socket* Connect Bind Listen Accept* Send* Recv* *sockopt*", "network"},
	{system, "Open* Close Read* Pread Write Pwrite *stat *statat Stat* Fsync Flock *chmod* *chown* Chmod Chown", "files"},
	{system, "Mkdir* Rmdir Unlink* Rename* Link* Symlink* *truncate Truncate", "files"},
	{system, "*", "system calls"},
}

// effectOf returns the kind of effect that using an object has. Types, constants, fields and
// error values have none.
func effectOf(object types.Object) string {
	name := object.Name()
	switch object := object.(type) {
	case *types.Builtin:
		if name == "print" || name == "println" {
			return "standard streams"
		}
		return pure
	case *types.Func:
		if receiver := object.Signature().Recv(); receiver != nil {
			name = receiverName(receiver.Type()) + "." + name
		}
	case *types.Var:
		if object.Kind() != types.PackageVar || strings.HasPrefix(name, "Err") {
			return pure
		}
	default:
		return pure
	}
	if object.Pkg() == nil {
		return pure
	}
	for _, rule := range effectRules {
		if matchesAny(rule.pkg, object.Pkg().Path()) && matchesAny(rule.names, name) {
			return rule.kind
		}
	}
	return pure
}

func receiverName(receiver types.Type) string {
	if pointer, ok := receiver.(*types.Pointer); ok {
		receiver = pointer.Elem()
	}
	if named, ok := types.Unalias(receiver).(*types.Named); ok {
		return named.Obj().Name()
	}
	return "interface"
}

func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}
