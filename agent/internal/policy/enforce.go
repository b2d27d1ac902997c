package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/syslog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"crucible/agent/internal/event"
	"crucible/perm"
	"crucible/store"
)

const (
	logPatience     = 5 * time.Second
	maxLoggedTarget = 1000 // characters, so that a line fits what a system log takes
)

// Permits reports whether every policy allows a mode, a flag or a key of the settings. If not, it tells the user.
func (p *Policy) Permits(what string) bool {
	err := p.Gate().Ceiling.Check(what)
	p.out.Report(err)
	return err == nil
}

// chooseMode puts in force the mode that was asked for, and fails if a policy bars it.
func (p *Policy) chooseMode() error {
	options, gate := p.config.Options, &p.gate
	asked := cmp.Or(options.PermissionMode, p.config.Get().PermissionMode)
	for what, wanted := range map[string]bool{
		asked: true, "plan": options.Plan, "allow-all": options.ApproveAll || options.Yolo, "--no-session": options.NoSession,
	} {
		if err := gate.Ceiling.Check(what); wanted && err != nil {
			return err
		}
	}
	choices := []string{asked}
	if file := gate.Ceiling.Barred["settings"]; file != "" && asked == "" {
		listed := p.limits[slices.Index(gate.Ceiling.Policies, file)].Modes
		if choices = slices.DeleteFunc(slices.Clone(listed), p.isBarred); len(choices) == 0 {
			return fmt.Errorf("the policy %s leaves no mode that can be used", file)
		}
	}
	if !options.Plan && !options.ApproveAll {
		gate.Ceiling.Plan, gate.ApproveAll = choices[0] == "plan", choices[0] == "allow-all"
	}
	// Look or work stays beneath plan mode and approve-all, so that leaving those leads to a mode that is allowed.
	if i := slices.IndexFunc(choices, func(mode string) bool { return mode == "look" || mode == "work" }); i >= 0 {
		gate.Mode = perm.Mode(choices[i])
	}
	return nil
}

func (p *Policy) isBarred(what string) bool { return p.Gate().Ceiling.Check(what) != nil }

// chooseSandbox puts in force the sandbox that was asked for, or the next stricter one that every policy allows.
func (p *Policy) chooseSandbox() {
	options, level := p.config.Options, p.config.Get().Sandbox
	p.Permits("--sandbox " + options.Sandbox) // for the notice
	for p.isBarred("--sandbox " + level) {
		level = sandboxes[slices.Index(sandboxes, level)+1]
	}
	if p.config.Change(func(s *store.Config) { s.Sandbox = level }); level != "off" {
		p.gate.Ceiling.Sandbox, p.gate.Ceiling.Offline = level, !options.SandboxNet || !p.Permits("--sandbox-net")
	}
}

// chooseDefaultURL has the first login offer an endpoint that is allowed. A key that is set was meant for another, and stays with that.
func (p *Policy) chooseDefaultURL() {
	options, settings := &p.config.Options, p.config.Get()
	for _, l := range p.limits {
		for _, listed := range l.Endpoints {
			if settings.APIKey+settings.APIKeyCommand == "" && p.CheckEndpoint(options.DefaultURL) != nil {
				options.DefaultURL = listed
			}
		}
	}
}

// CheckEndpoint fails unless every policy lets a base URL be contacted.
func (p *Policy) CheckEndpoint(base string) error {
	isIt := func(listed string) bool { return endpoint(listed) == endpoint(base) }
	for _, l := range p.limits {
		if l.Endpoints != nil && !slices.ContainsFunc(l.Endpoints, isIt) {
			return event.Fail(event.CodeConfig, "the policy %s does not allow the endpoint %q, but only %q", l.file, endpoint(base), l.Endpoints)
		}
	}
	return nil
}

// endpoint spells a base URL in one way and without a password. It returns "" for what is no such URL.
func endpoint(base string) string {
	u, err := url.Parse(strings.TrimSpace(base))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")
}

// Log sends an entry to the system log if a policy asks for that. Nothing may run unless it returns nil.
func (p *Policy) Log(session, head string, decision store.Decision) error {
	i := slices.IndexFunc(p.limits, func(l limits) bool { return l.Syslog })
	if i < 0 {
		return nil
	}
	decision.Target = store.Abridge(decision.Target, maxLoggedTarget)
	line, _ := json.Marshal(struct {
		store.Decision
		Session string `json:"session"`
		Head    string `json:"auditHash,omitempty"`
		UID     int    `json:"uid"`
		Project string `json:"project"`
	}{decision, session, head, os.Getuid(), p.config.Project.Root})
	sent := make(chan error, 2)
	defer time.AfterFunc(logPatience, func() { sent <- os.ErrDeadlineExceeded }).Stop()
	go func() {
		log, err := syslog.New(syslog.LOG_AUTHPRIV|syslog.LOG_INFO, "crucible")
		if err == nil {
			err = cmp.Or(log.Info(string(line)), log.Close())
		}
		sent <- err
	}()
	if err := <-sent; err != nil {
		return event.Fail(event.CodeStorage, "the policy %s requires the system log, which cannot be written: %w", p.limits[i].file, err)
	}
	return nil
}
