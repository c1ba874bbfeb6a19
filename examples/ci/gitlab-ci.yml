# Copy to .gitlab-ci.yml, and kind-dind.yaml beside it.
# It needs a committed kreg.lock: run `kreg run make test-e2e` once, then `kreg lock`.
e2e:
  # An image of yours that has docker, kubectl, make and kreg.
  image: $CI_REGISTRY_IMAGE/tools:latest
  services:
    - name: docker:28-dind
      alias: docker
  variables:
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""
    KIND_CLUSTER: kind
  cache:
    key:
      files: [kreg.lock]
    paths: [kreg-images.tar]
    when: always
  script:
    # The job reaches the registry and the API server on the service's address.
    - kreg up --listen 0.0.0.0
    # A cached archive that is missing or corrupt is made anew.
    - test -f kreg-images.tar && kreg import kreg-images.tar || { kreg pull && kreg export --locked kreg-images.tar; }
    - kreg up --offline
    - kreg report --reset
    - kreg cluster create --config kind-dind.yaml --wait 5m
    - kubectl config set-cluster "$(kubectl config current-context)" --server https://docker:6443 --tls-server-name localhost
    - kreg run --offline make test-e2e
    - kreg report --check
