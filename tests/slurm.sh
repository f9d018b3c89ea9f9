#!/usr/bin/env bash
# Runs a command (by default, the Slurm tests) beside a Slurm on loopback, whose two nodes are both this machine.
# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge. A job's srun reads only
# Slurm's own config file, so this writes that file. It refuses if there is one already.
set -euo pipefail
conf=/etc/slurm/slurm.conf
if [ -e $conf ] || [ -n "${SLURM_CONF:-}" ] || pgrep -x 'slurm(ctl)?d' > /dev/null; then
    echo "This machine has a Slurm set-up, which is left alone. To test on it: pytest -m slurm" >&2
    exit 1
fi
[ $# -gt 0 ] || set -- "$(dirname "$0")/../.venv/bin/pytest" -m slurm "$(dirname "$0")"/workflow/test_slurm*.py

state=$(mktemp -d)
chmod 755 "$state"
daemons=()
stop() {
    timeout 5 scancel --partition main 2> /dev/null || true
    kill "${daemons[@]}" 2> /dev/null || true
    wait
    rm -rf "$conf" "$state"
}
mkdir -p "$(dirname $conf)"
set -o noclobber
cat > $conf << CONF
ClusterName=cellbench
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
ReturnToService=2
SlurmdParameters=config_overrides
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/%n
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
NodeName=one NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=6821 CPUs=$(nproc) RealMemory=8000
NodeName=two NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=6822 CPUs=$(nproc) RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
trap stop EXIT

mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" &> "$state/munge.log" &
daemons+=($!)
timeout 30 sh -c "until [ -S '$state/munge.socket' ]; do sleep 0.1; done"
for daemon in slurmctld "slurmd -N one" "slurmd -N two"; do
    $daemon -D &> "$state/${daemon##* }.log" &
    daemons+=($!)
done
timeout 60 sh -c 'until sinfo --noheader --format=%D%t 2> /dev/null | grep -qx 2idle; do sleep 0.5; done' || {
    tail "$state"/*.log >&2
    exit 1
}
"$@"
