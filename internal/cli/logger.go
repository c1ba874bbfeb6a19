package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
)

func newLogger(out io.Writer, quiet, verbose bool) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	log.SetFormatter(plainFormatter{})
	switch {
	case verbose:
		log.SetLevel(logrus.DebugLevel)
	case quiet:
		log.SetLevel(logrus.WarnLevel)
	}
	return log
}

// plainFormatter writes lines for a person: no time, and a level only when
// something is wrong.
type plainFormatter struct{}

func (plainFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	var line []byte
	if entry.Level <= logrus.WarnLevel {
		line = append(line, entry.Level.String()+": "...)
	}
	line = append(line, entry.Message...)
	for _, key := range slices.Sorted(maps.Keys(entry.Data)) {
		line = fmt.Appendf(line, " %s=%v", key, entry.Data[key])
	}
	return append(line, '\n'), nil
}

// stampedFormatter adds the time, for a log that is read later.
type stampedFormatter struct{}

func (stampedFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	line, err := plainFormatter{}.Format(entry)
	return append([]byte(entry.Time.UTC().Format(time.RFC3339)+" "), line...), err
}
