##@ kreg

# For a kubebuilder project. Copy this beside the Makefile, add `include kreg.mk` at the
# Makefile's end, and set the version. The tests need no target: bin/kreg run make test-e2e
KREG_VERSION ?= $(error set KREG_VERSION in kreg.mk to a tag or commit of kreg)

.PHONY: kreg kreg-cluster kreg-clean

kreg: $(LOCALBIN) ## Download kreg locally if necessary.
	$(call go-install-tool,$(LOCALBIN)/kreg,github.com/kreg-dev/kreg,$(KREG_VERSION))

kreg-cluster: kreg ## Start the registry, and a kind cluster for development that pulls through it.
	"$(LOCALBIN)/kreg" cluster create --wait 5m

kreg-clean: kreg ## Delete that cluster. The registry keeps its images.
	"$(LOCALBIN)/kreg" cluster delete
