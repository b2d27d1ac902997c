package store

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"crucible/perm"
	"crucible/store/jsonc"
)

// Folders returns those whose files count for the project: itself, and then each parent up to the top
// of its repository. A parent that is another user's, or that all users share as they do /tmp, is foreign.
func (p Project) Folders() (own, foreign []string) {
	own = []string{p.Root}
	for dir, top := p.Root, Repository(p.Root); top != "" && dir != top; {
		dir = filepath.Dir(dir)
		if info, err := os.Stat(dir); err == nil && isOwn(info) {
			own = append(own, dir)
		} else {
			foreign = append(foreign, dir)
		}
	}
	return own, foreign
}

func isOwn(folder fs.FileInfo) bool {
	owner := int(folder.Sys().(*syscall.Stat_t).Uid)
	return (owner == 0 || owner == os.Geteuid()) && folder.Mode()&fs.ModeSticky == 0
}

// serversFile is where other agents keep a project's MCP servers.
const serversFile = ".mcp.json"

// A SettingsFile is one of the files that a project takes settings from.
type SettingsFile struct {
	Settings
	ClaudeDeny []string // deny rules as Claude Code writes them
	Name       string   // its path from the project
	Folder     Project  // its paths start at the Root, and its trust is recorded there
	Found      bool     // it exists and is not empty
}

// LoadSettingsFiles reads the settings of a project's Folders, trusted or not, the nearest first.
func (h Home) LoadSettingsFiles(folders []string) (files []SettingsFile, warnings []string, err error) {
	for _, dir := range folders {
		folder := h.Project(dir)
		for _, name := range []string{perm.SettingsFile, perm.ClaudeFile, perm.ClaudeLocalFile, serversFile} {
			file := SettingsFile{Folder: folder}
			file.Name, _ = filepath.Rel(folders[0], filepath.Join(dir, name))
			more, err := file.load(name)
			switch warnings = append(warnings, more...); {
			case err == nil:
				files = append(files, file)
			case name == serversFile: // it holds no deny rule, so the run is safe without it
				warnings = append(warnings, err.Error())
			default:
				return nil, warnings, err
			}
		}
	}
	return files, warnings, nil
}

func (f *SettingsFile) load(name string) (warnings []string, err error) {
	data, err := readOptional(filepath.Join(f.Folder.Root, name))
	if f.Found = len(data) > 0; err != nil {
		return nil, err
	}
	switch name {
	case perm.SettingsFile:
		if warnings, err = jsonc.Decode(f.Name, data, &f.Settings); err == nil {
			err = checkDeny(f.Name, data, f.Deny)
		}
	case serversFile:
		var file struct {
			Servers map[string]Server `json:"mcpServers"`
		}
		warnings, err = jsonc.Decode(f.Name, data, &file)
		f.MCPServers, f.Folder.dir = file.Servers, f.Folder.path("mcp") // its trust is apart from that in the settings
	default:
		var file struct{ Permissions struct{ Deny []string } }
		_, err = jsonc.Decode(f.Name, data, &file) // the other keys are Claude Code's business
		f.ClaudeDeny = file.Permissions.Deny
	}
	return warnings, err
}
