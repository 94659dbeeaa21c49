"""Running the `$` lines of a `console` block, and comparing their output with what the block shows."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig

from typer.testing import CliRunner

from blicket import BlicketError
from blicket.cli.commands import app

DEFAULT_PORT = "8420"
PROGRESS = re.compile(r"^\w+: \d+ of \d+ pictures?\b.*\n", re.M)
# The networks' results differ a little between CPUs. Each group is a kind of number that may therefore differ.
MEASURED = r"(?P<percent>\d+\.\d+%)|(?P<probability>\b[01]\.\d+)|(?P<box>\d+(?:, ?\d+){3})"
TOLERANCES = {"percent": 10, "probability": 0.1, "box": 10}


def commands(block):
    """Each command, with its continuation lines, and the output that is shown below it."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def matches(shown, printed):
    """Whether they are the same but for spacing and small differences in measured numbers. `...` matches anything."""
    pattern, expected = "", []
    for token in re.finditer(rf"{MEASURED}|\.\.\.|\s+|.", shown.strip()):
        if token.lastgroup:
            expected.append(token)
            pattern += "(" + re.sub(r"\d+", r"\\d+", re.escape(token[0])) + ")"
        elif token[0] == "...":
            pattern += ".*?"
        else:
            pattern += r"\s+" if token[0].isspace() else re.escape(token[0])
    found = re.fullmatch(pattern, printed.strip(), re.S)
    return bool(found) and all(
        abs(one - other) <= TOLERANCES[token.lastgroup]
        for token, text in zip(expected, found.groups(), strict=True)
        for one, other in zip(numbers(token[0]), numbers(text), strict=True)
    )


def numbers(text):
    return map(float, re.findall(r"[\d.]+", text))


class Terminal:
    """Runs `blicket` in this process, so that the networks are loaded once, and any other command in a shell."""

    def __init__(self):
        self.server = self.port = self.token = None

    def run(self, command):
        """Whether it succeeded, and its stdout and stderr without the lines of progress."""
        program, *arguments = shlex.split(command.replace("\\\n", ""))
        if program != "blicket":
            return self._run_in_shell(command)
        if arguments[0] == "serve":
            return self._serve(arguments)
        try:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        except BlicketError as error:
            return False, f"{error}\n"
        return result.exit_code == 0, PROGRESS.sub("", result.output)

    def close(self):
        if self.server:
            self.server.terminate()
            self.server.communicate()

    def _serve(self, arguments):
        """The server takes a free port, and runs until `close`. Later commands have its token in $TOKEN."""
        command = [sys.executable, "-m", "blicket", *arguments, "--port", "0"]
        self.server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        printed = ""
        for line in self.server.stdout:
            printed += line
            if address := re.search(r":(\d+)/#token=(.+)", line):
                self.port, self.token = address.groups()
                return True, printed.replace(self.port, DEFAULT_PORT)
        return False, printed

    def _run_in_shell(self, command):
        activated = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])  # so `python` is this one
        environment = os.environ | {"PATH": activated}
        if DEFAULT_PORT in command:
            assert self.port, "The page calls a server that it has not started."
            command = command.replace(DEFAULT_PORT, self.port)
            environment |= {"TOKEN": self.token, "no_proxy": "*"}
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
        return done.returncode == 0, done.stdout + done.stderr
