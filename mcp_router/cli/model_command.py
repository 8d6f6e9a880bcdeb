"""Running the model command that `teach` asks for examples, and ending all its processes."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NoReturn

from mcp_router.cli.assistant_flags import CONFINE
from mcp_router.common.errors import InputError, quoted
from mcp_router.common.text import shortened
from mcp_router.servers.secrets import masked, secrets_in

_ANSWER_SECONDS = 1_200
_MOST_OUTPUT_BYTES = 4 * 2**20
_CHUNK_BYTES = 2**16
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.02


class ModelCommand:
    """The command that was given to `teach --with`. It reads a prompt and prints an answer.

    If the command is Claude Code or Codex, it runs with no tools, in an empty folder.

    Attributes:
        name: The program's name, for messages. Arguments are left out, since one may hold a key.
        added_tokens: The tokens that the command is known to add to each prompt.
        memory_file: A file of the user's instructions that the command adds to each prompt.
    """

    def __init__(self, written: str, folder: str) -> None:
        program, *arguments = _words_of(written)
        self.name = Path(program).name
        self.added_tokens = 0
        self.memory_file: Path | None = None
        self._folder: str | None = None
        if confine := CONFINE.get(Path(program).stem):
            flags, self.added_tokens, self.memory_file = confine(program, folder)
            # The user may have written Codex's `exec` too, and it can come only once.
            arguments = flags + [word for word in arguments if word != flags[0]]
            self._folder = folder
        self._words = [program, *arguments]

    def answer(self, prompt: str) -> str:
        """What the command prints when it is given the prompt. A failure is an `InputError`."""
        try:
            done = _run(self._words, prompt, self._folder)
        except InputError as error:
            fault = str(error)
        except OSError as error:
            fault = f"cannot be run: {error.strerror}"
        else:
            if not done.returncode:
                return done.stdout
            fault = f"exited with status {done.returncode} ({self._last_line(done)})"
        raise InputError(f"{self.name} {fault}. What was taught is kept; run teach again to go on")

    def _last_line(self, done: subprocess.CompletedProcess[str]) -> str:
        line = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        secrets = secrets_in([], [*self._words[1:], line])
        return shortened(masked(line, secrets), 200)


@contextmanager
def model_command(written: str) -> Iterator[ModelCommand]:
    """Yield the `--with` command. Inside the block, a signal that ends us ends the command too."""
    with _exiting_on_signals(), tempfile.TemporaryDirectory() as folder:
        yield ModelCommand(written, folder)


class _Output(threading.Thread):
    """A thread that collects one of a command's output streams, and stops at the size limit."""

    def __init__(self, stream: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._stream = stream
        self._data = bytearray()

    def run(self) -> None:
        assert self._stream
        with self._stream:
            while not self.is_too_long() and (chunk := self._stream.read(_CHUNK_BYTES)):
                self._data += chunk

    def is_too_long(self) -> bool:
        return len(self._data) > _MOST_OUTPUT_BYTES

    def text(self) -> str:
        return self._data.decode(errors="replace")


def _words_of(written: str) -> list[str]:
    """Split a command line. The program becomes an absolute path, so that it runs in any folder."""
    try:
        words = shlex.split(written, posix=sys.platform != "win32")
    except ValueError as error:
        raise InputError(f"--with: {error}") from None
    name = words[0] if words else ""
    if not (program := shutil.which(name)):
        raise InputError(f"--with: there is no program {quoted(name)}")
    return [os.path.abspath(program), *words[1:]]


def _run(words: list[str], prompt: str, folder: str | None) -> subprocess.CompletedProcess[str]:
    process = _start(words, prompt, folder)
    try:
        stdout, stderr = _Output(process.stdout), _Output(process.stderr)
        _wait(process, [stdout, stderr])
    finally:
        _stop(process)
    return subprocess.CompletedProcess(words, process.returncode, stdout.text(), stderr.text())


def _start(words: list[str], prompt: str, folder: str | None) -> subprocess.Popen[bytes]:
    # Writing to a pipe would block if the command never read it, so the prompt is in a file.
    with tempfile.TemporaryFile() as stdin:
        stdin.write(prompt.encode(errors="replace"))
        stdin.seek(0)
        return subprocess.Popen(
            words,
            cwd=folder,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # Its children then share a group, which can be ended whole.
        )


def _wait(process: subprocess.Popen[bytes], outputs: list[_Output]) -> None:
    """Gather the outputs until the command ends. Passing a limit is an `InputError`."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    for output in outputs:
        output.start()
    while process.poll() is None:
        _check_lengths(outputs)
        if time.monotonic() > deadline:
            raise InputError(f"gave no answer in {_ANSWER_SECONDS} s")
        time.sleep(_POLL_SECONDS)
    for output in outputs:
        output.join(_GRACE_SECONDS)  # A child of the command may still hold the stream open.
    _check_lengths(outputs)


def _check_lengths(outputs: list[_Output]) -> None:
    if any(output.is_too_long() for output in outputs):
        raise InputError(f"printed more than the limit of {_MOST_OUTPUT_BYTES // 2**20} MiB")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End the command and its children. The command first gets a moment to clean up."""
    if sys.platform == "win32":
        if process.poll() is None:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    else:
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_GRACE_SECONDS)
        finally:  # A second Ctrl-C cuts the wait short.
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Turn termination signals into `SystemExit`, so that cleanup runs as it does on Ctrl-C."""
    with ExitStack() as undo:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
                # A signal that is ignored, as under `nohup`, stays ignored.
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, _exit)
                    undo.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _exit(number: int, _frame: object) -> NoReturn:
    sys.exit(128 + number)
