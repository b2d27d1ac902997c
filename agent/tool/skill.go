package tool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/skill"
	"crucible/perm"
)

// LoadSkill returns the tool that reads one of these skills.
func LoadSkill(skills []skill.Skill) Tool {
	type args struct {
		Name string `json:"name"`
	}
	return define("load_skill", perm.Free, "Load the instructions of a skill listed in the system message.",
		`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`,
		func(a args) (Action, error) {
			i := slices.IndexFunc(skills, func(s skill.Skill) bool { return s.Name == a.Name })
			if i < 0 {
				var names []string
				for _, s := range skills {
					names = append(names, s.Name)
				}
				return Action{}, fmt.Errorf("there is no skill %q; there are: %s", a.Name, strings.Join(names, ", "))
			}
			run := func(context.Context) (Result, error) {
				body, err := skills[i].Body()
				return Result{Text: body}, err
			}
			return Action{Request: perm.Request{Tool: "load_skill", Kind: perm.Free, Target: a.Name}, Run: run}, nil
		})
}
