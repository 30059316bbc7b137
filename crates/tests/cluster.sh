#!/bin/bash
# Usage: cluster.sh HOSTS COMMAND [ARGUMENT...]
#
# Makes the hosts h1, h2... out of namespaces, and runs the command on h1. It needs root.
# Host N has its own processes, /dev/shm and sshd, and the addresses 10.77.0.N and fd77::N on eth0.
# The hosts share the files, and hang on a bridge in the sandbox around them,
# which is called hub (10.77.0.254). Nothing is reachable from outside, and all ends with the command.
set -euo pipefail

if (($# < 2)) || ! [[ $1 =~ ^[1-9][0-9]{0,2}$ ]] || (($1 > 250)); then
    echo "usage: $0 HOSTS COMMAND [ARGUMENT...], with 1 to 250 hosts" >&2
    exit 2
fi
if (($$ != 1)); then
    exec unshare --mount --pid --net --uts --ipc --kill-child --mount-proc "$0" "$@"
fi
hosts=$(seq "$1")
shift
state=/run/cluster

# Puts standard input in the place of a file, for the sandbox alone.
replace() {
    cat > "$state/${1##*/}"
    mount --bind "$state/${1##*/}" "$1"
}

mount -t tmpfs -o mode=755 run /run
mkdir $state /run/sshd
if [ -d ~root/.ssh ]; then mount -t tmpfs ssh ~root/.ssh; fi
# Each login would run it, which with the likes of pyenv costs far more than ssh itself.
if [ -f ~root/.bashrc ]; then replace ~root/.bashrc < /dev/null; fi
printf '%s: files\n' passwd group shadow hosts protocols services | replace /etc/nsswitch.conf
{
    printf '127.0.0.1 localhost\n::1 localhost\n10.77.0.254 hub\n'
    for n in $hosts; do printf '%s\n' "10.77.0.$n h$n" "fd77::$n h$n"; done
} | replace /etc/hosts

ssh-keygen -q -t ed25519 -N '' -f $state/key
echo "* $(< $state/key.pub)" > $state/known_hosts
replace /etc/ssh/ssh_config << END
IdentityAgent none
IdentityFile $state/key
GlobalKnownHostsFile $state/known_hosts
KexAlgorithms curve25519-sha256
END
cat > $state/sshd_config << END
HostKey $state/key
AuthorizedKeysFile $state/key.pub
AuthenticationMethods publickey
MaxStartups 250
END

hostname hub
ip -batch - << END
link set lo up
link add bridge0 up type bridge mcast_snooping 0
address add 10.77.0.254/24 dev bridge0
address add fd77::254/64 dev bridge0 nodad
END
for n in $hosts; do
    ip -batch - <<< "netns add h$n
        link add h$n up master bridge0 type veth peer name eth0 netns h$n"
    ip -netns "h$n" -batch - <<< "link set lo up
        address add 10.77.0.$n/24 dev eth0
        address add fd77::$n/64 dev eth0 nodad
        link set eth0 up"
    # The shell stays as the host's first process, and reaps orphans.
    env --default-signal setsid ip netns exec "h$n" unshare --uts --ipc --pid --kill-child --mount-proc bash -ec "
        hostname h$n
        mount -t tmpfs shm /dev/shm
        /usr/sbin/sshd -D -e -f $state/sshd_config -o PidFile=$state/h$n.sshd
        exit" < /dev/null &> "$state/h$n.log" &
    ln -s /proc/$!/ns "$state/h$n"
done
for n in $hosts; do
    until [ -e "$state/h$n.sshd" ]; do
        if [ ! -e "$state/h$n/net" ]; then
            cat "$state/h$n.log" >&2
            exit 1
        fi
        sleep 0.01
    done
done

h1=$state/h1
nsenter --mount=$h1/mnt --net=$h1/net --uts=$h1/uts --ipc=$h1/ipc --pid=$h1/pid_for_children \
    env --chdir="$PWD" "$@"
