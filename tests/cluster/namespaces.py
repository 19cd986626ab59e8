"""Hosts and disks for a test, in nameless namespaces that end with the processes holding them."""

import os
import shutil
import subprocess
from pathlib import Path

from processes import Process, poll

IP = shutil.which("ip", path=os.environ["PATH"] + ":/usr/sbin:/sbin")


def _hold(test, kind, script, *arguments):
    """Runs `script` in a new namespace and keeps that open, or skips the test."""
    if os.geteuid() != 0:
        test.skipTest(f"making a {kind} namespace needs root")
    if not (IP and shutil.which("unshare") and shutil.which("nsenter")):
        test.skipTest("ip, unshare or nsenter is not installed")
    holder = Process(["unshare", f"--{kind}", "sh", "-c",
                      f"{script} && echo ready && exec sleep infinity", "sh", *arguments],
                     test.folder)
    test.addCleanup(holder.close)
    poll(lambda: holder.stdout or holder.status is not None)
    if not holder.stdout:
        test.skipTest(f"{kind} namespaces are not available: {holder.stderr.strip()}")
    return holder


def small_disk(test, size):
    """The path of an empty file system of `size` bytes."""
    place = test.new_path("disk")
    place.mkdir()
    holder = _hold(test, "mount", 'mount -t tmpfs -o "size=$1" tmpfs "$2"', size, place)
    return Path(f"/proc/{holder.pid}/root{place}")


class Host:
    def __init__(self, test, address=None):
        self.address = address
        self.pid = _hold(test, "net", '"$1" link set lo up', IP).pid
        # Put before a command, runs it on this host.
        self.prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def ip(self, command):
        subprocess.run([*self.prefix, IP, *command.split()], check=True)


class Network:
    """Hosts on one bridge, which has a namespace of its own. Nothing leads out of them."""

    def __init__(self, test, size):
        self.hosts = [Host(test, f"10.0.0.{index + 1}") for index in range(size)]
        self._switch = Host(test)
        try:
            self._switch.ip("link add name switch up type bridge")
            for host in self.hosts:
                self._switch.ip(f"link add name port{host.pid} up master switch "
                                f"type veth peer name wire netns {host.pid}")
        except subprocess.CalledProcessError:
            test.skipTest("this kernel has no bridge or veth devices")
        for host in self.hosts:
            host.ip(f"address add {host.address}/24 dev wire")
            host.ip("link set wire up")

    def cut_off(self, host):
        """Its packets vanish, and no connection is told."""
        self._switch.ip(f"link set port{host.pid} nomaster")

    def reconnect(self, host):
        self._switch.ip(f"link set port{host.pid} master switch")


def own_machine(name, folder):
    """Put before a command, gives it that host name, and a `folder` that no other process sees."""
    return ["unshare", "--mount", "--uts", "sh", "-c",
            'hostname "$0" && mount -t tmpfs tmpfs "$1" && cd "$1" && '
            'export TMPDIR="$1" && shift && exec "$@"', name, folder]


class Names:
    """An /etc/hosts of its own, for commands on a `Host`, from which no query can leave."""

    def __init__(self, test, *lines):
        self._file = test.new_path("hosts")
        self.set(*lines)
        self.prefix = ["unshare", "--mount", "sh", "-c",
                       'mount --bind "$0" /etc/hosts && exec "$@"', self._file]

    def set(self, *lines):
        self._file.write_text("".join(f"{line}\n" for line in lines))
