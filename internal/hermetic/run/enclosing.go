package run

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"os"
	"slices"

	"github.com/kreg-dev/kreg/internal/upstream"
)

// variable tells a kreg that is started inside a run about that run.
const variable = "KREG_RUN"

// Enclosing is the run that this process is part of. The zero value is none.
type Enclosing struct {
	ID string `json:"id"`
	// Project is the folder of the run's project, if it has one.
	Project string `json:"project,omitempty"`
	Offline bool   `json:"offline,omitempty"`
	// Variables are those that the run has set.
	Variables map[string]override `json:"variables"`
}

// override is one variable's value inside a run, and the user's own.
type override struct {
	Run  string `json:"run"`
	User string `json:"user,omitempty"`
}

// FindEnclosing reads the environment. A value that no run has set names none.
func FindEnclosing() Enclosing {
	var e Enclosing
	if json.Unmarshal([]byte(os.Getenv(variable)), &e) != nil {
		return Enclosing{}
	}
	return e
}

// RestoreEnvironment gives this process the user's own proxy and CAs back. What
// it starts, such as the daemon and kind's nodes, outlives the run, and what it
// asks an upstream for `kreg lock --update` must not be answered from the pins.
func (e Enclosing) RestoreEnvironment() error {
	var problems []error
	for name := range e.Variables {
		if value := e.userValue(name); value != "" {
			problems = append(problems, os.Setenv(name, value))
		} else {
			problems = append(problems, os.Unsetenv(name))
		}
	}
	return errors.Join(problems...)
}

// Confine keeps kreg's own client of upstreams from the network while the run is offline.
func (e Enclosing) Confine(options upstream.Options) upstream.Options {
	if !e.Offline {
		return options
	}
	options.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("this command is part of an offline `kreg run`: run it before that")
	}
	return options
}

// userValue returns a variable as it would be without the run. One that the
// command has changed is the user's own.
func (e Enclosing) userValue(name string) string {
	value := os.Getenv(name)
	if set, found := e.Variables[name]; found && value == set.Run {
		return set.User
	}
	return value
}

// Environ returns the run's variables as NAME=VALUE, which put a program back in it.
func (e Enclosing) Environ() []string {
	if e.ID == "" {
		return nil
	}
	self, _ := json.Marshal(e) // Strings and maps of them always encode.
	env := []string{variable + "=" + string(self)}
	for _, name := range slices.Sorted(maps.Keys(e.Variables)) {
		env = append(env, name+"="+e.Variables[name].Run)
	}
	return env
}
