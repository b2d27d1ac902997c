package tools

import (
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/call"
)

// LoadSkill returns the tool that reads a skill with one of these names.
func LoadSkill(names []string) Tool {
	type args struct {
		Name string `json:"name" also:"skill skill_name"`
	}
	return define("load_skill", call.Skill, "Load the instructions of a skill listed in the system message.",
		`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`,
		func(a args) (call.Call, error) {
			if !slices.Contains(names, a.Name) {
				return call.Call{}, fmt.Errorf("there is no skill %q; there are: %s", a.Name, strings.Join(names, ", "))
			}
			return call.Call{Target: a.Name, Run: passOn}, nil
		})
}
