package perm

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// The well-known secrets, in a user's home and in the system. A folder stands for all that it holds.
const (
	homeSecrets = `.ssh/* .gnupg .password-store .local/share/keyrings .config/sops/age .vault-token .acme.sh
		.netrc .git-credentials .config/git/credentials .config/gh/hosts.yml .config/hub .config/glab-cli .smbcredentials .msmtprc
		.aws/credentials .aws/sso .aws/cli/cache .azure .config/gcloud .oci .config/doctl .config/hcloud .config/rclone .s3cfg .boto
		.config/openstack .mc/config.json .passwd-s3fs .pulumi/credentials.json .fly/config.yml .cloudflared .minikube/*.key
		.kube .terraformrc .terraform.d/credentials.tfrc.json .docker/config.json .config/containers/auth.json .config/helm/registry
		.npmrc .pypirc .cargo/credentials* .gem/credentials .m2/settings.xml .pgpass .pg_service.conf .my.cnf .mylogin.cnf
		.composer/auth.json .config/composer/auth.json .mongorc.js .dbshell
		.*history .*_history?* .histfile .*sh_sessions .local/share/fish/fish_history .local/share/atuin`
	systemSecrets = `etc/shadow etc/shadow- etc/gshadow etc/gshadow- etc/master.passwd etc/krb5.keytab etc/wireguard run/secrets
		etc/ssh/ssh_host_*_key etc/ssl/private etc/ssl/*.key etc/pki/tls/private etc/nginx/*.key etc/nginx/*/*.key etc/apache2/*/*.key
		etc/letsencrypt/accounts etc/letsencrypt/keys etc/letsencrypt/*/*/privkey*.pem
		etc/kubernetes/*.conf etc/kubernetes/pki etc/rancher/k3s/k3s.yaml etc/mysql/debian.cnf
		etc/apt/auth.conf etc/apt/auth.conf.d etc/postfix/sasl_passwd* etc/pki/nginx/private etc/dovecot/private var/lib/postgresql/.pgpass`
)

// places are the paths that the gate guards without being told to, with their links resolved:
// people keep ~/.config, or a single file in it, in a folder of dotfiles elsewhere.
type places struct {
	home, config, projects string // crucible's own
	userHome, ssh          string
	copies                 []cover                          // what rewind keeps of the project's files
	secrets                func() (inHomes, others []cover) // looked up when first needed
}

func (r Roots) places() *places {
	if r.located != nil {
		return r.located
	}
	p := &places{home: locate(r.Home, ""), config: locate(r.Home, "config.json"), projects: locate(r.Home, "projects")}
	p.userHome, p.ssh = locate(r.UserHome, ""), locate(r.UserHome, ".ssh")
	p.copies = []cover{newCover(p.projects, "*/snapshots/**"), newCover(p.projects, "*/*.kept/**")}
	p.secrets = sync.OnceValues(func() (inHomes, others []cover) {
		for name := range strings.FieldsSeq(homeSecrets) {
			name += "/**"
			inHomes = append(inHomes, newCover(r.UserHome, name), newCover(p.userHome, name))
			inHomes = append(inHomes, newCover("/root", name), newCover("/home", "*/"+name))
		}
		for name := range strings.FieldsSeq(systemSecrets) {
			top, rest, _ := strings.Cut(name, "/")
			others = append(others, newCover("/"+top, rest+"/**"))
		}
		for _, path := range append(r.Secrets(r.UserHome), p.projects) {
			others = append(others, newCover(path, "**"))
		}
		return inHomes, append(others, newCover(p.ssh, "*/**"), newCover("/proc", "**/environ"))
	})
	return p
}

func locate(dir, name string) string {
	if dir == "" {
		return ""
	}
	resolved, _ := follow(filepath.Join(dir, name))
	return cmp.Or(resolved, filepath.Join(dir, name))
}

// Private returns the real paths of crucible's home, config and sessions, which may lie apart. Without a home they are "".
func (r Roots) Private() []string {
	p := r.places()
	return []string{p.home, p.config, p.projects}
}

// Secrets returns the real paths of the well-known secrets that now exist, in the system and in these homes.
func (r Roots) Secrets(homes ...string) (found []string) {
	find := func(dir, patterns string) {
		for pattern := range strings.FieldsSeq(patterns) {
			names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
			for _, name := range names {
				if !isPublic(filepath.Join(dir, name), "") {
					found = append(found, locate(dir, name))
				}
			}
		}
	}
	find("/", systemSecrets)
	for _, home := range homes {
		find(home, homeSecrets)
	}
	return found
}

// isPublic reports whether path is one of the files that an SSH folder holds openly.
func isPublic(path, ssh string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	return (dir == ssh || filepath.Base(dir) == ".ssh") && (name == "config" || name == "known_hosts" || strings.HasSuffix(name, ".pub"))
}

// secret reports whether path is one of the well-known secrets.
func (p *places) secret(path string) bool {
	inHomes, others := p.secrets()
	return (anyCovers(others, path) || strings.Contains(path, "/.") && anyCovers(inHomes, path)) && !isPublic(path, p.ssh)
}

// withinFold is Within ignoring case, for refusals: they must hold on disks that ignore it.
func withinFold(dir, path string) bool {
	return len(path) >= len(dir) && strings.EqualFold(path[:len(dir)], dir) && Within(path[:len(dir)], path)
}
