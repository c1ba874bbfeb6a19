KREG ?= kreg
HELM ?= helm
# More flags for `kreg upgrade test`, such as --keep or --context kind-kind.
FLAGS ?=

.PHONY: test test-bundles operator clean

test: operator releases/widget-operator-0.1.0.tgz releases/widget-operator-0.2.0.tgz
	$(KREG) upgrade test $(FLAGS)

test-bundles: operator
	$(KREG) upgrade test bundles.yaml $(FLAGS)

# The rest stands in for your own project's build and its past releases.
operator:
	$(KREG) --quiet fake-operator create --name widget-operator --versions 0.1.0,0.2.0,0.3.0 --webhooks all --finalizer

releases/widget-operator-%.tgz:
	$(HELM) package chart --version $* --app-version v$* --destination releases

clean:
	rm -rf releases kreg-upgrade-artifacts
