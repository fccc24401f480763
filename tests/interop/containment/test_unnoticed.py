"""What works for a contained agent as it would for any program."""

import os
import pty
import select
import signal
import socket
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from containment.host import PUBLISHED_PORT, SECONDS
from containment.services import DATABASE, FTP_DATA, GREETING, IMAP, NTP, OPEN, OPEN_V6

WHOAMI = "http://127.0.0.1:8877/@$OUTWARDEN_AGENT/outwarden/v1/whoami"
IS_ITSELF = r'grep "\"agent\":\"$OUTWARDEN_AGENT\""'

FOR_ALL = {
    "keep its user": '[ "$(id -u)" = 1000 ] && grep "CapEff:.0*$" /proc/self/status',
    "use its files": "mkdir a; echo x > a/b; ln a/b config/c; mv a .claude/; rm -r .claude/a",
    "read the rules": 'grep sandboxed "$RULES"',
    "read its CA": 'grep CERTIFICATE "$NODE_EXTRA_CA_CERTS" "$SSL_CERT_FILE" >/dev/null',
    "inherit no descriptor": '[ "$(ls /proc/self/fd | xargs)" = "0 1 2 3" ]',
    "have no signal ignored": "grep 'SigIgn:.*[08]0000000$' /proc/self/status",
    "signal its children": "sleep 60 & kill $!; ! wait $!",
    "limit its children": "sleep 60 >&- 2>&- & probe lower_limit $!; kill $!",
    "speak IMAP": f"probe talk {OPEN} {IMAP}",
    "speak it by name": f"probe talk mail.example.test {IMAP}",
    "speak it by IPv6": f"probe talk {OPEN_V6} {IMAP}",
    "see whom it dialled": f"probe talk_blocking {OPEN} {IMAP}",
    "see whom it dialled by IPv6": f"probe talk_blocking {OPEN_V6} {IMAP}",
    "dial a mapped address": f"probe talk_blocking ::ffff:{OPEN} {IMAP}",
    "send much and close half": f"probe talk_much {OPEN}",
    "dial many times at once": f"probe talk_at_once {OPEN}",
    "find a port closed": f"probe find_closed {OPEN} 9; probe find_closed 127.0.0.1 9",
    "reach its own port": "probe reach_own 127.0.0.1; probe reach_own ::1",
    "fetch from its own port": (
        "probe serve_page 7071 | { read; curl -sf localhost:7071 | grep ready; }"
    ),
    "reach its own socket": "probe reach_own ./own.sock; probe reach_own $PWD/other.sock",
    "use a pair of sockets": "probe use_datagram_pair",
    "nest a sandbox": (
        "bwrap --unshare-all --ro-bind / / --tmpfs /mnt --proc /proc --dev /dev"
        " sh -ec 'probe reach_own 127.0.0.1; probe reach_own /mnt/own.sock'"
    ),
    "dial from a nested sandbox": f"bwrap --dev-bind / / probe talk {OPEN} {IMAP}",
    "call the agent API": f"curl -s {WHOAMI} | {IS_ITSELF}",
    "call it through the proxy": f"curl -s --noproxy '' {WHOAMI} | {IS_ITSELF}",
    "call it as localhost": f"curl -s localhost:8877/outwarden/v1/whoami | {IS_ITSELF}",
    "use run again": f"outwarden run -- probe talk {OPEN} {IMAP}",
}

OUTSIDE_A_SANDBOX = {
    "send UDP": f"probe send_udp {OPEN} {NTP}",
    "use a service on localhost": f"probe talk localhost {DATABASE}; probe talk ::1 {DATABASE}",
    "use a host's socket": 'probe talk_unix "$SOCKETS/docker.sock"; probe talk_unix abstract',
    "send a Unix datagram": 'probe send_unix_datagram "$SOCKETS/log.sock"',
}

WIDENED = {
    "send allowed UDP": f"probe send_udp {OPEN} {NTP}",
    "look a name up": f"getent hosts mail.example.test | grep {OPEN}",
    "use an allowed socket": 'probe talk_unix "$SOCKETS/database.sock"',
}

SCRIPTS = FOR_ALL | OUTSIDE_A_SANDBOX | WIDENED
CASES = [
    *[("dev", name) for name in FOR_ALL | OUTSIDE_A_SANDBOX],
    *[("boxed", name) for name in FOR_ALL],
    *[("widened", name) for name in WIDENED],
]


@pytest.fixture(params=["with Landlock", "without Landlock"])
def any_kernel(request, host):
    if request.param == "without Landlock":
        host.variables["WRAPPER"] = "probe without landlock"


@pytest.mark.parametrize(("agent", "name"), CASES)
def test_a_contained_agent_can(host, agent, name):
    result = host.run(agent, SCRIPTS[name])
    assert result.returncode == 0, result
    assert ", contained" in result.stderr


@pytest.mark.parametrize("agent", ["dev", "boxed"])
def test_and_on_a_kernel_without_landlock(host, agent):
    host.variables["WRAPPER"] = "probe without landlock"
    # The wrapper is Python, which ignores two signals.
    scripts = [script for name, script in FOR_ALL.items() if "ignored" not in name]
    result = host.run(agent, "set -x\n" + "\n".join(scripts))
    assert result.returncode == 0, result


@pytest.mark.parametrize("agent", ["dev", "widened"])
def test_the_host_reaches_its_port(host, agent):
    with host.start(agent, f"probe serve_page {PUBLISHED_PORT}") as process:
        assert process.stdout.readline() == "listening\n"
        with urlopen(f"http://127.0.0.1:{PUBLISHED_PORT}", timeout=SECONDS) as page:
            assert page.read() == GREETING


@pytest.mark.parametrize(("script", "code"), [("exit 7", 7), ("kill -KILL $$", 137), ("nil", 127)])
def test_its_exit_code_is_passed_on(host, any_kernel, script, code):
    assert host.run("dev", script).returncode == code


def test_it_gets_signals_and_has_its_network_while_it_shuts_down(host, any_kernel):
    script = f"trap 'probe talk {OPEN} {IMAP}; exit 3' TERM; echo; while sleep 0.05; do :; done"
    with host.start("dev", script) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(SECONDS) == 3


def test_what_it_leaves_running_stays_contained_and_connected(host, any_kernel):
    os.mkfifo(host.home / "go")
    os.mkfifo(host.home / "said")
    script = f"(cat go; curl -s {WHOAMI.replace('$OUTWARDEN_AGENT', 'other')} >said) &>/dev/null &"
    assert host.run("dev", script).returncode == 0
    subprocess.run(["sh", "-c", ": >go"], cwd=host.home, check=True, timeout=SECONDS)
    assert '"agent":"dev"' in (host.home / "said").read_text()


def test_what_it_sent_before_it_ended_arrives_whole(host):
    size = 10_000_000
    with (
        socket.create_server((OPEN, FTP_DATA)) as listener,
        host.start("dev", f"probe upload {OPEN} {FTP_DATA} {size}") as process,
        listener.accept()[0] as upload,
    ):
        received = 0
        while process.poll() is None:
            received += len(upload.recv(16384))
            time.sleep(0.002)
        time.sleep(3)  # The reader is slower than any wait for it.
        assert received + len(upload.makefile("rb").read()) == size


def test_it_notices_a_reset(host):
    with (
        socket.create_server((OPEN, FTP_DATA)) as listener,
        host.start("dev", f"probe notice_reset {OPEN} {FTP_DATA}") as process,
    ):
        with listener.accept()[0] as download:
            download.recv(99)
            download.sendall(b"partial")
            download.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert process.wait(SECONDS) == 0, process.stderr.read()


def test_a_sandboxed_agent_can_tell_its_stale_socket_from_a_live_one(host):
    assert host.run("boxed", "probe reach_own ./own.sock").returncode == 0
    assert host.run("boxed", "probe find_stale own.sock").returncode == 0
    assert host.run("boxed", 'probe find_stale "$SOCKETS/docker.sock"').returncode == 1


@pytest.mark.parametrize("flags", [[], ["--no-contain"]])
def test_nohup_reaches_it(host, flags):
    host.variables["WRAPPER"] = "nohup"
    assert host.run("dev", "kill -HUP $$", *flags).returncode == 0


def is_stopped(*command):
    """Goes by the command line, since a PID namespace may give the process another id."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes() == "\0".join([*command, ""]).encode():
                return "T (stopped)" in (process / "status").read_text()
    return False


def test_a_shell_controls_it_as_a_job(host, any_kernel):
    (host.home / "agent").write_text(
        "trap 'echo INTERRUPTED; exit 5' INT; echo READY $(tty)\n"
        'while read line; do echo "GOT $line"; done'
    )
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(host.home)
        os.execvpe("bash", ["bash", "--norc", "-i"], host.variables)

    def press(keys, expected):
        os.write(terminal, keys.encode())
        seen = ""
        while expected not in seen:
            assert select.select([terminal], [], [], SECONDS)[0], seen
            seen += os.read(terminal, 4096).decode()

    try:
        press("$WRAPPER outwarden run --agent dev -- bash agent\n", "READY /dev/pts/")
        press("one\n", "GOT one")
        press("\x1a", "Stopped")
        # The shell reports on `run`. Until the agent has stopped too, it would read the next line.
        deadline = time.monotonic() + SECONDS
        while not is_stopped("bash", "agent"):
            assert time.monotonic() < deadline, "the agent did not stop"
            time.sleep(0.01)
        press("fg\n", "bash agent")
        press("two\n", "GOT two")
        press("\x03", "INTERRUPTED")
        press("echo code $?\n", "code 5")
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)
