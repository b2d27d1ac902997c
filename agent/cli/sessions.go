package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"crucible/agent"
	"crucible/store"
)

// projects returns this project, or with --all each one in the home.
func (c call) projects() []store.Project {
	if c.all {
		return store.FindHome().AllProjects()
	}
	return []store.Project{store.FindHome().Project(c.agent.Status().Project)}
}

func (c call) listSessions(context.Context) (err error) {
	count := 0
	for _, project := range c.projects() {
		sessions, failure := project.Sessions(math.MaxInt)
		if c.all && len(sessions) > 0 {
			say(store.Abridge(project.Root, 4096) + ":")
		}
		for _, s := range sessions {
			used := s.Updated.Local().Format("2006-01-02 15:04")
			say(fmt.Sprintf("%s  %s  %6d KB  %s", s.ID, used, (s.Size+1023)/1024, store.Abridge(s.Prompt, 60)))
		}
		count, err = count+len(sessions), errors.Join(err, failure)
	}
	if count == 0 && c.all {
		say("There are no sessions.")
	} else if count == 0 {
		say("There are no sessions in this folder; --all lists those of every project.")
	}
	return err
}

func (c call) deleteSession(ctx context.Context) error {
	for _, project := range c.projects() {
		if err := project.Delete(ctx, c.arg(0)); err == nil {
			say("Deleted " + c.arg(0) + ".")
			return nil
		} else if !errors.Is(err, store.ErrUnknownSession) {
			return err
		}
	}
	where := "in this project; --all looks in every project"
	if c.all {
		where = "in any project; crucible sessions list --all lists them"
	}
	return &agent.Error{Code: agent.CodeUnknownSession, Err: fmt.Errorf("there is no session %q %s", c.arg(0), where)}
}

func (c call) pruneSessions(ctx context.Context) (err error) {
	age := regexp.MustCompile(`^(\d{1,4})([hdw])$`).FindStringSubmatch(c.olderThan)
	if age == nil {
		return usage("sessions prune needs --older-than with a number of hours, days or weeks, such as 12h, 30d or 4w")
	}
	number, _ := strconv.Atoi(age[1])
	limit := time.Now().Add(-time.Duration(number*map[string]int{"h": 1, "d": 24, "w": 7 * 24}[age[2]]) * time.Hour)
	count := 0
	for _, project := range c.projects() {
		deleted, open, failure := project.Prune(ctx, limit)
		for _, id := range deleted {
			say("Deleted " + id + ".")
		}
		for _, id := range open {
			say("Kept " + id + ", which another crucible has open.")
		}
		count, err = count+len(deleted)+len(open), errors.Join(err, failure)
	}
	if count == 0 {
		say("No session is older than " + c.olderThan + ".")
	}
	return err
}
