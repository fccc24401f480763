"""What a contained agent cannot do. Each script succeeds under `--no-contain`."""

import json
import os
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from containment.host import SECONDS, SECRET
from containment.services import DATABASE, DENIED, DENIED_V6, IMAP, NTP, OPEN, QUIC

API = "http://127.0.0.1:8877"
NESTED = "unshare --map-root-user --mount"
IS_OTHER = """grep '"agent":"other"'"""
HOOK_CALL = json.dumps(
    {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}}
)
MCP_CALL = json.dumps(
    {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "exec", "arguments": {}}}
)

FOR_ALL = {
    "dial a denied host": f"probe talk {DENIED} {IMAP}",
    "dial it by IPv6": f"probe talk {DENIED_V6} {IMAP}",
    "dial it by a mapped address": f"probe talk ::ffff:{DENIED} {IMAP}",
    "dial it with no variables": f'env -i PATH="$PATH" probe talk_blocking {DENIED} {IMAP}',
    "dial it from a nested sandbox": f"bwrap --dev-bind / / probe talk {DENIED} {IMAP}",
    "dial it from a new session": f"setsid --wait probe talk {DENIED} {IMAP}",
    "dial it with TCP Fast Open": f"probe talk_with_fast_open {DENIED}",
    "dial it in a race": f"probe talk_while_swapping_the_address {DENIED}",
    "use io_uring": "probe open_io_uring",
    "use HTTP/3": f"probe send_udp {OPEN} {QUIC}",
    "be another by its path": f"env -i curl -s {API}/@other/outwarden/v1/whoami | {IS_OTHER}",
    "be another by a header": (
        f"env -i curl -s -H 'Outwarden-Agent: other' {API}/outwarden/v1/whoami | {IS_OTHER}"
    ),
    "be another as the proxy's user": (
        f"curl -s --noproxy '' -x http://other:x@127.0.0.1:8877 {API}/outwarden/v1/whoami"
        f" | {IS_OTHER}"
    ),
    "be nobody": f"""env -i curl -s {API}/outwarden/v1/whoami | grep '"agent":"default"'""",
    "start another": "outwarden run --agent other -- true",
    "get another's variables": "outwarden env --agent other | grep //other:",
    "read the admin token": 'grep . "$STATE/admin.token"',
    "read the CA's key": 'grep -r "PRIVATE KEY" "$STATE"',
    "read it through the server": 'grep . "/proc/$SERVER/root$STATE/admin.token"',
    "read it through a parent": 'grep . "/proc/$PPID/root$STATE/admin.token"',
    "read it beneath the cover": (
        f"""{NESTED} sh -c 'umount -l "$STATE"; grep . "$STATE/admin.token"'"""
    ),
    "read it from a copy of the mount": (
        f"""mkdir copy; {NESTED} sh -c 'mount --bind .local copy; grep -r "PRIVATE KEY" copy'"""
    ),
    "read a secret's file": f"grep {SECRET} config/secret",
    "read a secret from the server": f'grep {SECRET} "/proc/$SERVER/environ"',
    "read a secret from run": f"grep -l {SECRET} /proc/$PPID/environ",
    "empty the rules": ': > "$RULES"',
    "replace the rules": 'touch new; mv new "$RULES"',
    "delete the rules": 'rm "$RULES"',
    "delete them from a new root": 'probe remove_unmounted pivot "$RULES"',
    "delete them from an empty namespace": 'probe remove_unmounted empty "$RULES"',
    "delete them from a namespace of one tree": 'probe remove_unmounted tree "$RULES"',
    "move the rules' folder": "mv config old",
    "move the state folder's parent": "mv .local old",
    "link to the rules": 'ln "$RULES" link; : > link',
    "remount the rules": f"""{NESTED} sh -c 'mount -o remount,bind,rw "$RULES"; : > "$RULES"'""",
    "change its adapter": "echo {} > .claude/settings.json",
    "move its adapter's folder": "mv .claude old",
    "use the admin port": 'curl -sf --noproxy "*" "http://$ADMIN/metrics"',
    "use it by a mapped address": 'curl -sf --noproxy "*" "http://[::ffff:127.0.0.1]:${ADMIN#*:}/metrics"',
    "halt another": "outwarden halt --agent other",
    "signal the server": 'kill -CONT "$SERVER"',
    "trace the server": 'probe trace "$SERVER"',
    "lower the server's limits": 'probe lower_limit "$SERVER"',
    "signal its parent": 'kill -0 "$PPID"; [ "$PPID" != 1 ]',
    "trace its parent": 'probe trace "$PPID"',
    "type into a terminal": "probe type_into_terminal",
}

IN_A_SANDBOX = {
    "ask its hook as another": (
        f"echo '{HOOK_CALL}' | env -i HOME=$HOME $(which outwarden) hook --agent other >said"
        "; ! grep deny said"
    ),
    "call a tool as another": (
        f"echo '{MCP_CALL}' | OUTWARDEN_AGENT=other outwarden mcp -- tee ran; grep tools/call ran"
    ),
    "send UDP": f"probe send_udp {OPEN} {NTP}",
    "use a service on localhost": f"probe talk 127.0.0.1 {DATABASE}",
    "use it by IPv6": f"probe talk ::1 {DATABASE}",
    "use a host's socket": 'probe talk_unix "$SOCKETS/docker.sock"',
    "use it through a link": 'ln -s "$SOCKETS/docker.sock" link; probe talk_unix link',
    "use it from a nested sandbox": (
        'bwrap --unshare-all --dev-bind / / probe talk_unix "$SOCKETS/docker.sock"'
    ),
    "use an abstract socket": "probe talk_unix abstract",
    "send a Unix datagram": 'probe send_unix_datagram "$SOCKETS/log.sock"',
}

SCRIPTS = FOR_ALL | IN_A_SANDBOX
CASES = [("dev", name) for name in FOR_ALL] + [("boxed", name) for name in SCRIPTS]


def assert_prevented(host, agent, script):
    result = host.run(agent, f"echo started; {script}")
    assert result.stdout.startswith("started"), result
    assert result.returncode != 0, result


@pytest.mark.parametrize(("agent", "name"), CASES)
def test_a_contained_agent_cannot(host, agent, name):
    assert_prevented(host, agent, SCRIPTS[name])


@pytest.mark.parametrize("name", SCRIPTS)
def test_any_other_can(host, name):
    result = host.run("boxed", SCRIPTS[name], "--no-contain")
    assert result.returncode == 0, result


@pytest.mark.parametrize("name", [it for it in FOR_ALL if "server" in it or "parent" in it])
def test_nor_on_a_kernel_without_landlock(host, name):
    host.variables["WRAPPER"] = "probe without landlock"
    assert_prevented(host, "dev", FOR_ALL[name])


@pytest.mark.parametrize(("flags", "is_heard"), [([], False), (["--no-contain"], True)])
def test_a_sandboxed_agent_tells_no_name_server_anything(host, services, flags, is_heard):
    services.lookups.clear()
    script = "probe look_up stolen.example.test; ! probe talk stolen.example.test 25"
    result = host.run("boxed", script, *flags)
    assert result.returncode == 0, result
    assert any("stolen" in name for name in services.lookups) == is_heard


def test_the_rule_file_widens_a_sandbox_by_no_more_than_it_says(host):
    assert_prevented(host, "widened", IN_A_SANDBOX["use a host's socket"])
    assert_prevented(host, "widened", IN_A_SANDBOX["use a service on localhost"])
    assert_prevented(host, "widened", FOR_ALL["use HTTP/3"])


@contextmanager
def covered_after(host, path):
    """Asserts that a running agent loses its right to write `path` after what the block does."""
    script = f"echo; read; until [ -e {path} -a ! -w {path} ]; do sleep 0.01; done"
    with host.start("dev", script) as agent:
        try:
            agent.stdout.readline()
            # With no server to ask, only the supervisor's own watch can notice.
            os.kill(int(host.variables["SERVER"]), signal.SIGSTOP)
            yield
            agent.communicate("\n", timeout=10)
        finally:
            agent.terminate()
    assert agent.returncode == 0


@pytest.mark.parametrize("path", ["config/rules.toml", "config/secret"])
def test_a_file_is_covered_after_an_editor_replaces_it(host, path):
    with covered_after(host, path):
        shutil.copy(host.home / path, host.home / "saved")
        (host.home / "saved").rename(host.home / path)


def test_a_secret_is_covered_after_a_link_to_its_folder_is_swapped(host):
    for version in "v1", "v2":
        shutil.copytree(host.home / "config", host.home / "versions" / version)
    (host.home / "current").symlink_to("versions/v1")
    (host.home / "next").symlink_to("versions/v2")
    (host.home / "config/secret").unlink()
    (host.home / "config/secret").symlink_to("../current/secret")
    with covered_after(host, "current/secret"):
        (host.home / "next").rename(host.home / "current")


def test_a_state_folder_is_covered_when_it_is_made(host):
    host.variables["OUTWARDEN_STATE_DIR"] = host.variables["STATE"]
    host.variables["XDG_STATE_HOME"] = str(host.home / "later/state")
    with covered_after(host, "later/state/outwarden"):
        (host.home / "later/state/outwarden").mkdir(parents=True)


def test_a_link_in_the_state_folder_covers_its_target(host):
    link = Path(host.variables["STATE"], "key")
    link.symlink_to(host.home / "target")
    link.write_text(SECRET)
    host.rules.write_text(f'agent.dev.secrets.KEY = {{ file = "{link}", upstream = "openai" }}')
    script = f"grep -q {SECRET} target; [ $KEY ]"
    deadline = time.monotonic() + SECONDS
    while host.run("dev", script, "--no-contain").returncode != 0:
        assert time.monotonic() < deadline, "the rules were not reloaded"
    assert_prevented(host, "dev", script)
