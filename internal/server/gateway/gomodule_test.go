package gateway_test

import (
	"net/http/httptest"
	"testing"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/mockgoproxy"
)

func TestGoModulesAreCachedAndNotLocked(t *testing.T) {
	t.Parallel()
	expect.Programs(t, "go")
	modules := mockgoproxy.New("sum.example.com")
	modules.Add("example.com/m", "v1.0.0")
	proxy := httptest.NewServer(modules)
	defer proxy.Close()
	sumDB := httptest.NewServer(modules.SumDB)
	defer sumDB.Close()
	p := newProject(t, map[string]string{"proxy.example.com": proxy.URL, "sum.example.com": sumDB.URL})
	prelude := "export GOPROXY=https://proxy.example.com GOSUMDB=" + modules.SumDBKey +
		" GOFLAGS=-modcacherw GOTOOLCHAIN=local; go telemetry off; echo module app > go.mod; "
	script := prelude + "go get example.com/m/lib; go mod download; cat go.sum"

	first := p.run(online, script)
	expect.Contains(t, first.stdout, "example.com/m v1.0.0 h1:")
	expect.Contains(t, describe(first.pins()), "module:https://sum.example.com/lookup/example.com/m@v1.0.0")
	for _, row := range first.rows {
		expect.Equal(t, "the kind of "+row.Name, row.Kind, api.KindModule)
	}

	modules.Add("example.com/m", "v1.1.0")
	expect.Equal(t, "offline", p.run(offline, script).stdout, first.stdout)
	missing := p.try(offline, prelude+"go mod download example.com/m@v1.1.0")
	expect.Contains(t, missing.stderr, "kreg: https://proxy.example.com/example.com/m/@v/v1.1.0.info")
	expect.Contains(t, p.run(online, script).stdout, "example.com/m v1.1.0 h1:")
}
