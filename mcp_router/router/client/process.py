"""Running a stdio server as a child process, on POSIX.

This replaces the SDK's stdio transport, which has four problems. It leaves grandchildren running
when a server exits by itself. It waits for ever if a grandchild holds stdout open. It gives the
server our stderr, where the server may print its secrets. And it drops flawed replies that
`read_message` can repair.

The server's whole process group is ended. A descendant that starts its own session has left that
group, and keeps running.
"""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL

import anyio
from anyio.abc import ByteReceiveStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.shared.message import SessionMessage

from mcp_router.common.limits import MAX_FILE_BYTES
from mcp_router.router.client.replies import TOO_LARGE, read_message, unread_reply
from mcp_router.servers.spec import ServerSpec

_GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.25
_LONGEST_LOG_LINE = 2**20
_END_BYTES = 200  # enough of an overlong line's start and end to find a reply's id
_WATCHDOG = 'read _; sleep 1; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"'
_PIPE_ERRORS = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)

Streams = tuple[
    MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]
]


@asynccontextmanager
async def child_server(spec: ServerSpec, log: Callable[[str], None]) -> AsyncIterator[Streams]:
    """Run the server, and yield its streams. `log` gets each line that is not protocol."""
    with anyio.CancelScope(shield=True):  # cancelling here would orphan the process
        process = await anyio.open_process(
            [spec.command, *spec.args],
            env=get_default_environment() | spec.inherited | spec.env,
            cwd=spec.cwd,
            start_new_session=True,
        )
        watchdog = await _watchdog_of(process)
    inbound, received = anyio.create_memory_object_stream[SessionMessage | Exception](16)
    to_send, outbound = anyio.create_memory_object_stream[SessionMessage](16)
    log_ended = anyio.Event()
    with inbound, received, to_send, outbound:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_read_messages, process, inbound, log, log_ended)
            tasks.start_soon(_write_messages, process, outbound)
            tasks.start_soon(_read_log, process, log, log_ended)
            tasks.start_soon(_close_on_exit, process, inbound)
            try:
                yield received, to_send
            finally:
                with anyio.CancelScope(shield=True):
                    await _stop(process)
                    await _dismiss(watchdog)
                tasks.cancel_scope.cancel()


async def _watchdog_of(process: Process) -> Process | None:
    """Start a shell that ends the server's process group if we die, even by `kill -9`.

    The shell reads from a pipe that closes when we die. It then gives the server 1 s to exit, sends
    SIGTERM, and sends SIGKILL 1 s later.
    """
    with suppress(OSError):  # a container may have no shell
        return await anyio.open_process(
            ["/bin/sh", "-c", _WATCHDOG, "mcp-router-watchdog", str(process.pid)],
            stdout=DEVNULL,
            stderr=DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
    return None


async def _dismiss(watchdog: Process | None) -> None:
    if watchdog:
        with suppress(ProcessLookupError):
            watchdog.kill()
        await watchdog.aclose()


async def _lines(stream: ByteReceiveStream | None, longest: int) -> AsyncIterator[tuple[str, bool]]:
    """Yield each line, and whether it is whole. The last line needs no newline.

    Of a line longer than `longest`, only the start and the end are kept.
    """
    assert stream is not None
    buffered = BufferedByteReceiveStream(stream)
    ends = b""
    with suppress(*_PIPE_ERRORS):
        while True:
            try:
                line = await buffered.receive_until(b"\n", longest)
            except anyio.DelimiterNotFound:
                piece = await buffered.receive(longest)  # the line may end in what is left
                ends = (ends or piece)[:_END_BYTES] + piece[-_END_BYTES:]
                continue
            except anyio.IncompleteRead:
                if not buffered.buffer:
                    return
                line = await buffered.receive(len(buffered.buffer))
            # Older versions of anyio ignore the limit if a single read brings the whole line.
            is_whole = not ends and len(line) <= longest
            yield (ends + line).decode("utf-8-sig", errors="replace"), is_whole
            ends = b""


async def _read_messages(
    process: Process,
    inbound: MemoryObjectSendStream[SessionMessage | Exception],
    log: Callable[[str], None],
    log_ended: anyio.Event,
) -> None:
    with inbound:
        async for line, is_whole in _lines(process.stdout, MAX_FILE_BYTES):
            message = read_message(line) if is_whole else unread_reply(line, TOO_LARGE)
            if message:
                with suppress(*_PIPE_ERRORS):
                    await inbound.send(SessionMessage(message))
            elif is_whole and '"jsonrpc"' not in line:  # a banner or a stray print
                log(line)
        # The last lines on stderr usually say why the server exited, so wait for them.
        with anyio.move_on_after(_POLL_SECONDS):
            await log_ended.wait()


async def _write_messages(
    process: Process, outbound: MemoryObjectReceiveStream[SessionMessage]
) -> None:
    assert process.stdin is not None
    with outbound, suppress(*_PIPE_ERRORS):
        async for item in outbound:
            line = item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
            await process.stdin.send(line.encode())


async def _read_log(process: Process, log: Callable[[str], None], ended: anyio.Event) -> None:
    async for line, is_whole in _lines(process.stderr, _LONGEST_LOG_LINE):
        log(line if is_whole else "(a line that is too long to show)")
    ended.set()


async def _close_on_exit(
    process: Process, inbound: MemoryObjectSendStream[SessionMessage | Exception]
) -> None:
    """Close the inbound stream when the server exits, even if a grandchild holds stdout open."""
    await _exit_of(process, _POLL_SECONDS)
    await anyio.sleep(_POLL_SECONDS)  # lets the server's last lines be read
    inbound.close()


async def _exit_of(process: Process, interval: float) -> None:
    while process.returncode is None:  # `wait` would also wait for the pipes to close
        await anyio.sleep(interval)


async def _stop(process: Process) -> None:
    """Close the server's stdin, as the protocol asks, and then end its whole process group."""
    assert process.stdin is not None
    with anyio.move_on_after(_GRACE_SECONDS), suppress(*_PIPE_ERRORS):
        await process.stdin.aclose()
        await _exit_of(process, 0.01)
    await terminate_posix_process_tree(process, _GRACE_SECONDS)
    with anyio.move_on_after(_GRACE_SECONDS), suppress(*_PIPE_ERRORS):
        await process.aclose()
