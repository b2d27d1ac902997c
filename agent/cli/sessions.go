package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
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

func (c call) listSessions(context.Context) error {
	type row struct {
		ID      string    `json:"id"`
		Project string    `json:"project"`
		Updated time.Time `json:"updated"`
		Bytes   int64     `json:"bytes"`
		Prompt  string    `json:"prompt"`
	}
	rows := []row{}
	var failures []error
	for _, project := range c.projects() {
		sessions, err := project.Sessions(math.MaxInt)
		failures = append(failures, err)
		for _, s := range sessions {
			rows = append(rows, row{s.ID, project.Root, s.Updated.UTC(), s.Size, s.Prompt})
		}
	}
	if c.json {
		return errors.Join(append(failures, json.NewEncoder(os.Stdout).Encode(rows))...)
	}
	for i, r := range rows {
		if c.all && (i == 0 || r.Project != rows[i-1].Project) {
			say(store.Abridge(r.Project, 4096) + ":")
		}
		say(fmt.Sprintf("%s  %s  %6d KB  %s", r.ID, r.Updated.Local().Format("2006-01-02 15:04"), (r.Bytes+1023)/1024, store.Abridge(r.Prompt, 60)))
	}
	if len(rows) == 0 && c.all {
		say("There are no sessions.")
	} else if len(rows) == 0 {
		say("There are no sessions in this folder; --all lists those of every project.")
	}
	return errors.Join(failures...)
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

func (c call) pruneSessions(ctx context.Context) error {
	age := regexp.MustCompile(`^(\d{1,4})([hdw])$`).FindStringSubmatch(c.olderThan)
	if age == nil {
		return usage("sessions prune needs --older-than with a number of hours, days or weeks, such as 12h, 30d or 4w")
	}
	number, _ := strconv.Atoi(age[1])
	limit := time.Now().Add(-time.Duration(number) * map[string]time.Duration{"h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}[age[2]])
	var failures []error
	count := 0
	for _, project := range c.projects() {
		deleted, open, err := project.Prune(ctx, limit)
		for _, id := range deleted {
			say("Deleted " + id + ".")
		}
		for _, id := range open {
			say("Kept " + id + ", which another crucible has open.")
		}
		count, failures = count+len(deleted)+len(open), append(failures, err)
	}
	if count == 0 {
		say("No session is older than " + c.olderThan + ".")
	}
	return errors.Join(failures...)
}
