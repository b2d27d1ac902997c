package event

import (
	"context"
	"errors"
	"fmt"

	"crucible/llm"
	"crucible/store"
)

// The error codes of a headless run.
const (
	CodeAuth           = "auth"
	CodeUnknownSession = "unknown_session"
	CodeUsage          = "usage"
	CodeConfig         = "config"
	CodeSessionLocked  = "session_locked"
	CodeStorage        = "storage"
	CodeProvider       = "provider"
	CodeIdleTimeout    = "idle_timeout"
	CodeContext        = "context"
	CodeBudget         = "budget"
	CodeTimeout        = "timeout"
	CodeInterrupted    = "interrupted"
	CodeIncomplete     = "incomplete"
	CodeCheckFailed    = "check_failed"
)

// An Error is a failure with a code that a script can act on.
type Error struct {
	Code string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Code returns the code of any error from an agent.
func Code(err error) string {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok {
		switch remote.Kind {
		case llm.Auth:
			return CodeAuth
		case llm.Overflow:
			return CodeContext
		case llm.Idle:
			return CodeIdleTimeout
		case llm.Budget:
			return CodeBudget
		}
	}
	return CodeProvider
}

// Fail returns an Error with a formatted message.
func Fail(code, format string, args ...any) error {
	return &Error{code, fmt.Errorf(format, args...)}
}

// Stopped returns why ctx has ended, or nil while it has not.
func Stopped(ctx context.Context) error {
	cause := context.Cause(ctx)
	if _, coded := errors.AsType[*Error](cause); coded || cause == nil {
		return cause
	}
	if cause == context.Canceled {
		return Fail(CodeInterrupted, "the turn was cancelled")
	}
	return &Error{CodeInterrupted, cause}
}

// Interrupted is Stopped, worded as the result of a call.
func Interrupted(ctx context.Context) error {
	if err := Stopped(ctx); err != nil {
		return fmt.Errorf("interrupted: %w", err)
	}
	return nil
}

// StorageError gives a code to a failure of the session store.
func StorageError(err error) error {
	_, explained := errors.AsType[*Error](err)
	switch {
	case err == nil || explained:
		return err
	case errors.Is(err, store.ErrUnknownSession):
		return &Error{CodeUnknownSession, err}
	case errors.Is(err, store.ErrSessionLocked):
		return &Error{CodeSessionLocked, err}
	case errors.Is(err, store.ErrNewerFormat):
		return &Error{CodeStorage, err}
	}
	return Fail(CodeStorage, "cannot save the session: %w. Make room, point CRUCIBLE_HOME at a writable folder, or run with --no-session", err)
}
