#!/bin/bash
# Written by kreg, which will overwrite any change.
#
# Sends this node's pods to kreg, and seals the node while kreg says that it is offline.
#
#   prepare-spec      give new containers the CA and the registries.conf drop-in
#   boot              seal a node that was sealed when it stopped
#   withdraw          set the rules for when kreg is not there: the last seal, and no redirect
#   follow            hold a request to kreg open, and keep files and rules as it says
#   await             return once what kreg says now is in force
#   check-pods        fail, with the reason, unless a new pod would reach the gateway
#   check-seal        print "sealed" or "open", and fail unless that is as kreg says
#   unwired           print the running pods that have a container from before the wiring
#   remove            undo it all, but for what running containers have mounted
set -euo pipefail
shopt -s nullglob

readonly config=/etc/kreg-pods
readonly spec=/etc/containerd/cri-base.json
# This outlasts a restart of the node, and the next does not.
readonly data=/var/lib/kreg-pods
readonly runtime=/run/kreg-pods
# What kreg's DNS answers for the hosts that it knows, and one such host.
readonly gateway=203.0.113.80 probe=pods.kreg.invalid
# kreg would refuse to fetch from these, so pods keep their own way to them.
readonly private=(10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16)
readonly private6=fc00::/7
readonly await_seconds=90 silence_seconds=20

# kreg's address, and its ports for pods. Without a port nothing is redirected.
daemon='' gateway_port='' dns_port='' dns_tcp_port=''
# What load_rules did last.
loaded_rules='' loaded_dns=unknown

fail() {
  echo "$*" >&2
  exit 1
}

# Containers

# shellcheck disable=SC2016 # these are jq's variables
readonly spec_additions='
  def ours(source; destination): {destination: destination, type: "bind", source: source, options: ["bind", "ro"]};
  def mounts: [
    ours($data + "/certs"; "/.kreg"),
    ours($data + "/registries.conf"; "/etc/containers/registries.conf.d/kreg.conf")];
  def variables: [
    "SSL_CERT_DIR=/etc/ssl/certs:/etc/pki/tls/certs:/.kreg",
    "NODE_EXTRA_CA_CERTS=/.kreg/kreg-ca.crt",
    "GIT_SSL_CAPATH=/.kreg"];
  def without: .mounts = (.mounts // []) - mounts | .process.env = (.process.env // []) - variables;
  def with: without | .mounts += mounts | .process.env += variables;'

edit_spec() {
  jq --arg data "$data" "$spec_additions $1" "$spec" >"$spec.kreg"
  mv "$spec.kreg" "$spec"
}

prepare_spec() {
  # No container starts while the source of a mount is missing.
  mkdir -p "$data/certs"
  [[ -e $data/registries.conf ]] || : >"$data/registries.conf"
  edit_spec with
}

# update FILE TEXT writes in place, since containers have mounted the file. It fails if nothing changed.
update() {
  [[ ! -e $1 || $(<"$1") != "$2" ]] && printf '%s\n' "$2" >"$1"
}

install_files() {
  local state=$1 hash
  mkdir -p "$data/certs"
  update "$data/registries.conf" "$(jq -r .registries <<<"$state")" || true
  if update "$data/certs/kreg-ca.crt" "$(jq -r .ca <<<"$state")"; then
    # OpenSSL looks for a CA under the hash of its name.
    hash=$(openssl x509 -noout -hash -in "$data/certs/kreg-ca.crt")
    rm -f "$data"/certs/*.0
    cp "$data/certs/kreg-ca.crt" "$data/certs/$hash.0"
  fi
}

unwired() {
  local containers=(/run/containerd/io.containerd.runtime.v2.task/k8s.io/*/config.json) container
  for container in "${containers[@]}"; do
    cat "$container" 2>/dev/null || true # it has just ended
  done | jq -r 'select(all(.mounts[]; .destination != "/.kreg")) | .annotations
    | select(.["io.kubernetes.cri.container-type"] == "container")
    | .["io.kubernetes.cri.sandbox-namespace"] + "/" + .["io.kubernetes.cri.sandbox-name"]'
}

# The node's network. FAMILY is 4 or 6.

# only FAMILY ADDRESS... prints the addresses of that family.
only() {
  local family=$1 address
  for address in "${@:2}"; do
    if [[ $family == 6 && $address == *:* || $family == 4 && $address != *:* ]]; then echo "$address"; fi
  done
}

# survey sets nameservers, and inside: the engine's networks, this machine, kreg, pods and Services.
survey() {
  local word value rest
  nameservers=()
  while read -r word value rest; do
    if [[ $word == nameserver ]]; then nameservers+=("${value%\%*}"); fi
  done </etc/resolv.conf

  inside=(127.0.0.0/8 224.0.0.0/4 255.255.255.255 ::1 ff00::/8 "${nameservers[@]}" ${daemon:+"$daemon"})
  while read -r value rest; do
    if [[ $value == *[.:]* && $rest == *"dev eth"* ]]; then inside+=("$value"); fi
  done < <(ip -4 route show && ip -6 route show)
  # kind writes this after the node has booted.
  [[ -e /kind/kubeadm.conf ]] || return 0
  while read -r word value rest; do
    if [[ $word == podSubnet: || $word == serviceSubnet: ]]; then
      IFS=, read -ra value <<<"${value//[\"\']/}"
      inside+=("${value[@]}")
    fi
  done </kind/kubeadm.conf
}

# Rules. Each function prints the chains, as :NAME, and the rules of one table.

# skip CHAIN FAMILY NETWORK... lets what goes to the networks leave a chain.
skip() {
  local network
  for network in $(only "${@:2}"); do echo "-A $1 -d $network -j RETURN"; done
}

# reject CHAIN MATCH... makes a client fail at once.
reject() {
  echo "-A $* -p tcp -j REJECT --reject-with tcp-reset"
  echo "-A $* -j REJECT"
}

nat_rules() {
  local server
  [[ $1 == 4 && $gateway_port ]] || return 0
  printf ':%s\n' KREG-DNS KREG-WEB KREG-SOURCE
  for server in $(only 4 "${nameservers[@]}"); do
    echo "-A KREG-DNS -d $server -p udp --dport 53 -j DNAT --to-destination $daemon:$dns_port"
    echo "-A KREG-DNS -d $server -p tcp --dport 53 -j DNAT --to-destination $daemon:$dns_tcp_port"
  done
  echo "-A KREG-WEB -d $gateway -p tcp -j DNAT --to-destination $daemon:$gateway_port"
  skip KREG-WEB 4 "${inside[@]}" "${private[@]}"
  printf -- "-A KREG-WEB -p tcp --dport %s -j DNAT --to-destination $daemon:$gateway_port\n" 80 443
  # kreg knows a pod by its node's address.
  echo "-A KREG-SOURCE -d $daemon -j MASQUERADE"
  echo "-I POSTROUTING -j KREG-SOURCE"
  # Names come before the engine's own rule for them, and ports after kube-proxy's for Services.
  printf -- '-I %s -j KREG-DNS\n' PREROUTING OUTPUT
  printf -- '-A %s -j KREG-WEB\n' PREROUTING OUTPUT
}

# seal_start CHAIN FAMILY begins a chain that is left by all but new traffic to the outside.
seal_start() {
  echo ":$1"
  echo "-A $1 ! -o eth+ -j RETURN"
  echo "-A $1 -m conntrack --ctdir REPLY -j RETURN"
  skip "$1" "$2" "${inside[@]}"
}

filter_rules() {
  local family=$1 server
  if [[ -e $data/sealed ]]; then
    seal_start KREG-SEAL "$family"
    reject KREG-SEAL
    printf -- '-I %s -j KREG-SEAL\n' FORWARD OUTPUT
  fi
  if [[ $family == 6 && $gateway_port ]]; then
    # The gateway is reached over IPv4, to which these make clients fall back.
    echo :KREG-IPV4
    for server in $(only 6 "${nameservers[@]}"); do
      printf -- "-A KREG-IPV4 -d $server -p %s --dport 53 -j REJECT\n" udp tcp
    done
    echo "-A KREG-IPV4 ! -o eth+ -j RETURN"
    skip KREG-IPV4 6 "${inside[@]}" "$private6"
    printf -- '-A KREG-IPV4 -p tcp --dport %s -j REJECT --reject-with tcp-reset\n' 80 443
    printf -- '-I %s -j KREG-IPV4\n' FORWARD OUTPUT
  fi
  if [[ $family == 4 && ! $gateway_port && -e $runtime/rules4 ]]; then
    # Clients remember the gateway's address for a while.
    echo :KREG-AWAY
    reject KREG-AWAY -d "$gateway"
    printf -- '-I %s -j KREG-AWAY\n' FORWARD OUTPUT
  fi
}

# kube-proxy or a CNI may put a rule that accepts ahead of the seal. This table comes after them.
mangle_rules() {
  [[ -e $data/sealed ]] || return 0
  seal_start KREG-SEAL "$1"
  echo "-A KREG-SEAL -j DROP"
  echo "-I POSTROUTING -j KREG-SEAL"
}

# tool FAMILY save|restore ARG...
tool() {
  local name=iptables
  [[ $1 == 4 ]] || name=ip6tables
  "$name-$2" "${@:3}"
}

# families prints those in which the node has a way out.
families() {
  echo 4
  [[ -z $(ip -6 route show default 2>/dev/null) ]] || echo 6
}

# present FAMILY prints kreg's rules as the kernel has them, each after its table.
present() {
  tool "$1" save 2>/dev/null | sed -En '/^\*/h; /^:KREG-|^-A KREG-|-j KREG-/{G; s/(.*)\n\*(.*)/\2 \1/; s/ - \[.*//; p}'
}

# table NAME OLD RULES prints what turns kreg's part of a table from OLD, as present gives it, into RULES.
table() {
  local name=$1 old=$2 rules=$3 of line chain
  local -A chains=()
  local deletions=() additions=()
  while read -r of line; do
    [[ $of == "$name" ]] || continue
    case $line in
    :*) chains[${line#:}]=unused ;;
    *"-j KREG-"*) deletions+=("-D${line#-A}") ;;
    esac
  done <<<"$old"
  while read -r line; do
    case $line in
    :*) chains[${line#:}]=used ;;
    -*) additions+=("$line") ;;
    esac
  done <<<"$rules"
  [[ ${#chains[@]} != 0 ]] || return 0

  echo "*$name"
  # To declare a chain empties it.
  printf ':%s - [0:0]\n' "${!chains[@]}"
  printf '%s\n' "${deletions[@]}" "${additions[@]}"
  for chain in "${!chains[@]}"; do
    [[ ${chains[$chain]} == used ]] || echo "-X $chain"
  done
  echo COMMIT
}

# replace FAMILY MANGLE FILTER NAT changes each table in one step, so that a seal has no gap.
replace() {
  local old changes
  old=$(present "$1")
  changes=$(table mangle "$old" "$2" && table filter "$old" "$3" && table nat "$old" "$4")
  [[ -z $changes ]] || tool "$1" restore --wait 30 --noflush <<<"$changes"
}

# load_rules does nothing while the rules would stay the same.
load_rules() {
  local family server dns=$daemon:$dns_port wanted
  survey
  wanted="$daemon $gateway_port $dns_port $dns_tcp_port ${inside[*]}"
  [[ ! -e $data/sealed ]] || wanted+=" sealed"
  [[ $wanted != "$loaded_rules" ]] || return 0

  mkdir -p "$runtime"
  for family in $(families); do
    replace "$family" "$(mangle_rules "$family")" "$(filter_rules "$family")" "$(nat_rules "$family")"
    present "$family" >"$runtime/rules$family"
  done
  if [[ $dns != "$loaded_dns" ]]; then
    # CoreDNS keeps its sockets, whose packets would go on to where they went before.
    for server in $(only 4 "${nameservers[@]}"); do
      conntrack -D -p udp --orig-dst "$server" --orig-port-dst 53 &>/dev/null || true
    done
  fi
  if [[ -e $data/sealed ]]; then
    # Or only some of a burst of UDP packets would be told that they were rejected.
    sysctl -qw net.ipv4.icmp_ratelimit=0 net.ipv6.icmp.ratelimit=0 2>/dev/null || true
  fi
  loaded_rules=$wanted loaded_dns=$dns
}

# withdraw gives names back to the engine, without which the node could not find kreg again.
withdraw() {
  daemon='' gateway_port='' dns_port='' dns_tcp_port=''
  rm -f "$runtime/state"
  [[ -e $data/sealed || -e $runtime/rules4 ]] || return 0
  [[ ! -e $data/sealed ]] || daemon=$(<"$data/sealed")
  load_rules
}

boot() {
  [[ -e $runtime/rules4 ]] || withdraw
}

# Talking to kreg

# ask METHOD CURL_ARG... replaces its process.
ask() {
  local query='' address
  while read -r _ _ _ address _; do
    query+="address=${address%/*}&"
  done < <(ip -o address show scope global | grep -E '^[0-9]+: eth')
  exec curl -4 --silent --fail --no-buffer --globoff --noproxy '*' --connect-timeout 5 \
    --header "@$config/headers" --request "$@" "http://$(<"$config/endpoint")/kreg/v1/nodes?$query"
}

# is_neighbour says whether kreg is a container on the node's network, and so knows the same names.
is_neighbour() {
  [[ $(ip route get "$daemon") != *" via "* && $(ip route show default) != *" via $daemon "* ]]
}

adopt() {
  local state=$1 offline
  install_files "$state"
  read -r offline gateway_port dns_port dns_tcp_port < <(
    jq -r '[.offline, (.ports // empty | .gateway, .dns, .dnsTCP)] | @tsv' <<<"$state")
  is_neighbour || gateway_port='' dns_port='' dns_tcp_port=''
  if [[ $offline == true ]]; then echo "$daemon" >"$data/sealed"; else rm -f "$data/sealed"; fi
}

# follow_once returns when kreg has stopped, or has been silent for too long.
follow_once() {
  local endpoint found line stream request
  endpoint=$(<"$config/endpoint")
  found=$(timeout 3 getent ahostsv4 "${endpoint%:*}") || return 0
  found=${found%% *}
  exec {stream}< <(ask POST --resolve "$endpoint:$found")
  request=$!
  while read -r -t "$silence_seconds" -u "$stream" line; do
    daemon=$found
    [[ -z $line ]] || adopt "$line"
    load_rules
    [[ -z $line ]] || echo "$line" >"$runtime/state"
  done
  kill "$request" 2>/dev/null || true
  exec {stream}<&-
  [[ ! -e $runtime/state ]] || withdraw
}

follow() {
  while :; do
    follow_once
    sleep 1
  done
}

await() {
  local state answered=0
  for ((SECONDS = 0; SECONDS < await_seconds; )); do
    [[ $(systemctl is-active kreg-pods) != inactive ]] || fail "the unit kreg-pods is not running"
    if state=$(ask GET --max-time 10); then
      [[ $state != "$(cat "$runtime/state" 2>/dev/null)" ]] || return 0
      answered=$SECONDS
    elif ((SECONDS - answered > silence_seconds)); then
      fail "kreg does not answer at $(<"$config/endpoint"), or is too old to wire pods"
    fi
    sleep 0.2
  done
  fail "the unit kreg-pods does not do as kreg says: see 'journalctl -u kreg-pods' on the node"
}

# intact PATTERN says whether the rules that match are as they were loaded, which may be happening now.
intact() {
  local family try
  for family in $(families); do
    for try in 1 2 3 last; do
      [[ $(present "$family" | grep -E "$1") != "$(grep -E "$1" "$runtime/rules$family")" ]] || break
      [[ $try != last ]] || return 1
      sleep 0.5
    done
  done
}

check_pods() {
  local error
  await
  grep -qF "$spec" /etc/containerd/config.toml || fail "config.toml does not name $spec as its base_runtime_spec"
  jq -e --arg data "$data" "$spec_additions"' (mounts - .mounts) + (variables - .process.env) == []' "$spec" \
    &>/dev/null || fail "$spec does not give containers the CA"
  grep -q KREG-WEB "$runtime/rules4" || fail "kreg is not a container on the node's network, so pods cannot use it"
  intact 'KREG-(DNS|WEB|SOURCE|IPV4)' || fail "the iptables rules that send pods to kreg have been changed"
  error=$(curl -4 --silent --show-error --noproxy '*' --max-time 20 --capath "$data/certs" "https://$probe/" 2>&1) ||
    fail "the gateway does not answer: ${error%%$'\n'*}"
}

check_seal() {
  await
  intact KREG-SEAL || fail "the iptables rules of the seal have been changed"
  if grep -q KREG-SEAL "$runtime/rules4"; then echo sealed; else echo open; fi
}

remove() {
  local family
  systemctl stop kreg-pods || true
  rm -rf "$data/sealed" "$runtime"
  for family in $(families); do replace "$family" '' '' ''; done
  edit_spec without
}

case ${1-} in
prepare-spec | boot | withdraw | follow | await | check-pods | check-seal | unwired | remove) "${1//-/_}" ;;
*) fail "unknown command: ${1-}" ;;
esac
