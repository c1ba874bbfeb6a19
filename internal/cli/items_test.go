package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockgit"
	"github.com/kreg-dev/kreg/internal/testing/mockhelm"
	"github.com/kreg-dev/kreg/internal/testing/mockhost"
)

// TestItemScripts gives scripts a mock of file hosts at $HOSTS, its CA in ca.pem, and these commands:
//
//	serve URL WORD        serve a binary file made of WORD
//	serve-text URL TEXT   serve TEXT
//	release VERSION       make VERSION the latest release of github.com/t/tool; its address is $LATEST
//	remove URL            make URL a 404
//	needs-login PREFIX    want me:hunter2 for the addresses under PREFIX
//	chart VERSION         publish the chart app in https://files.test/charts
//	commit VAR            commit to the repository t/app of the host at $GIT; VAR gets the ID
//	hosts-stop            take the file hosts down
//	[!] get online|offline URL [WORD]  fetch URL in a run, and expect WORD; post does the same with POST
//	fetched KIND URL FIELD...  record a chart of this version, a ref and its commit, or a module, as the gateway would
//	empty-kreg            go on with a new registry that has no settings
func TestItemScripts(t *testing.T) {
	expect.Programs(t, "git")
	params := hermeticParams(t, "testdata/items")
	params.Setup = func(env *testscript.Env) error {
		o := &origins{host: mockhost.Start(t), git: mockgit.Start(t, mockgit.Options{})}
		o.host.Handle("https://files.test/charts/", &o.charts)
		env.Values["origins"] = o
		env.Setenv("HOSTS", o.host.URL)
		env.Setenv("GIT", o.git.URL)
		if err := os.WriteFile(env.WorkDir+"/ca.pem", []byte(o.host.CA), 0o644); err != nil {
			return err
		}
		return setUpScript(env)
	}
	command := func(name string, do func(ts *testscript.TestScript, o *origins, args []string)) {
		params.Cmds[name] = func(ts *testscript.TestScript, _ bool, args []string) { do(ts, ts.Value("origins").(*origins), args) }
	}
	command("serve", func(_ *testscript.TestScript, o *origins, args []string) { o.host.File(args[0], binaryOf(args[1])) })
	command("serve-text", func(_ *testscript.TestScript, o *origins, args []string) { o.host.File(args[0], args[1]) })
	command("remove", func(_ *testscript.TestScript, o *origins, args []string) { o.host.Remove(args[0]) })
	command("chart", func(_ *testscript.TestScript, o *origins, args []string) { o.charts.Add("app", args[0]) })
	command("hosts-stop", func(_ *testscript.TestScript, o *origins, _ []string) { o.host.Stop() })
	command("release", func(ts *testscript.TestScript, o *origins, args []string) {
		ts.Setenv("LATEST", o.host.Release("t/tool", args[0], "tool", binaryOf(args[0])))
	})
	command("needs-login", func(_ *testscript.TestScript, o *origins, args []string) {
		o.host.Private(args[0], "Basic "+base64.StdEncoding.EncodeToString([]byte("me:hunter2")))
	})
	command("commit", func(ts *testscript.TestScript, o *origins, args []string) {
		if o.repository == nil {
			o.repository = o.git.Repository("t/app")
		}
		ts.Setenv(args[0], o.repository.Commit(args[0], map[string]string{"file": args[0]}))
	})
	command("empty-kreg", func(ts *testscript.TestScript, _ *origins, _ []string) {
		world(ts).client = inprocess.With(t, api.Settings{})
		ts.Setenv("KREG_REGISTRY", world(ts).client.Address())
	})
	params.Cmds["get"] = requestInRun(http.MethodGet)
	params.Cmds["post"] = requestInRun(http.MethodPost)
	params.Cmds["fetched"] = cmdFetched
	testscript.Run(t, params)
}

type origins struct {
	host       *mockhost.Host
	charts     mockhelm.Repository
	git        *mockgit.Server
	repository *mockgit.Repository
}

func binaryOf(word string) string { return strings.Repeat("\x00"+word, 100) }

// projectClient is for the project in the script's working directory.
func projectClient(ts *testscript.TestScript) *client.Client {
	return world(ts).client.With(client.Session{Project: ts.MkAbs(".")})
}

func requestInRun(method string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, fails bool, args []string) {
		run, err := projectClient(ts).StartRun(context.Background(), api.NewRun{Offline: args[0] == "offline"})
		ts.Check(err)
		defer run.End()
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(run.CA))
		transport := &http.Transport{Proxy: http.ProxyURL(run.Proxy()), TLSClientConfig: &tls.Config{RootCAs: roots}}
		defer transport.CloseIdleConnections()
		resp, err := (&http.Client{Transport: transport}).Do(expect.Must(http.NewRequest(method, args[1], nil)))
		ts.Check(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		ts.Check(err)
		answer := fmt.Sprint(resp.StatusCode, " ", string(body))
		if fails == (resp.StatusCode == http.StatusOK) || (len(args) > 2 && !strings.Contains(answer, args[2])) {
			ts.Fatalf("got %.300q", answer)
		}
	}
}

func cmdFetched(ts *testscript.TestScript, _ bool, args []string) {
	ctx, c := context.Background(), projectClient(ts)
	item := api.Item{Kind: api.Kind(args[0]), Name: args[1]}
	switch item.Kind {
	case api.KindGit:
		item.Ref, item.Commit, item.Depth = args[2], args[3], 1
	case api.KindModule:
		item = expect.Must(c.PutFile(ctx, api.StoredFile{Key: item.Key(), Item: item}, strings.NewReader(args[2])))
	case api.KindChart:
		for _, row := range expect.Must(c.Record(ctx)).Pulls {
			if row.Name == item.Name {
				item.Digest, item.Size = row.Digest, row.Item.Size
			}
		}
		item.Repository, item.Chart, item.Version, item.Latest = "https://files.test/charts", "app", args[2], true
	}
	ts.Check(c.AddPulls(ctx, []api.Pull{item.Pull(api.FromNetwork)}))
}
