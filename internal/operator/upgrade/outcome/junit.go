package outcome

import (
	"encoding/xml"
	"strings"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     float64 `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Skipped *struct{}     `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns a suite for each path, with a case for each step.
func (r *Report) JUnit() ([]byte, error) {
	all := junitSuites{Name: "kreg upgrade test"}
	for _, path := range r.Paths {
		suite := r.junitSuite(path)
		all.Suites = append(all.Suites, suite)
		all.Tests += suite.Tests
		all.Failures += suite.Failures
		all.Skipped += suite.Skipped
		all.Time += suite.Time
	}
	body, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return nil, err
	}
	return []byte(xml.Header + string(body) + "\n"), nil
}

func (r *Report) junitSuite(path Path) junitSuite {
	suite := junitSuite{Name: path.Name, junitCounts: junitCounts{Tests: len(path.Steps), Time: path.Seconds}}
	for _, release := range r.Releases {
		suite.Properties = append(suite.Properties, junitProperty{Name: "release " + release.Name, Value: release.Version})
	}
	for _, step := range path.Steps {
		testCase := junitCase{
			Name:   path.Title(step),
			Class:  path.Name,
			Time:   step.Seconds,
			Output: strings.Join(step.Notes, "\n"),
		}
		switch step.Status {
		case Failed:
			headline, _, _ := strings.Cut(step.Error, "\n")
			testCase.Failure = &junitFailure{Message: headline, Text: step.Error}
			suite.Failures++
		case Skipped:
			testCase.Skipped = &struct{}{}
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, testCase)
	}
	return suite
}
