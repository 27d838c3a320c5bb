"""Lets a hill plan choose the speakers of an AutoGen `SelectorGroupChat`."""

import asyncio
import json
import subprocess
import tempfile
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autogen_agentchat.conditions import FunctionalTermination
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage

Messages = Sequence[BaseAgentEvent | BaseChatMessage]


class HillError(RuntimeError):
    """The program does not run, or its plan has failed or has no turn left."""


@dataclass(frozen=True)
class Turn:
    task_id: str
    speaker: str
    has_result: bool


class Plan:
    """One run of a plan, in a `hill run` of its own."""

    def __init__(self, hill: str, program: Path, call: str) -> None:
        folder = tempfile.TemporaryDirectory(prefix="hill-")
        self._hill = hill
        self._state = Path(folder.name, "state")
        self._errors = Path(folder.name, "errors")
        with self._errors.open("w") as errors:
            self._process = subprocess.Popen(
                [hill, "run", "--state", self._state, "--call", call, "--", program],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )
        self.close = weakref.finalize(self, self._stop, self._process, folder)

    def next_turn(self) -> Turn | None:
        """Waits for the task of highest pressure. Gives None once the plan is done."""
        while self._process.poll() is None:
            # This fails while hill is starting or ending.
            if claimed := self._task("next", "--json", "--for", "1d").stdout:
                task = json.loads(claimed)
                return Turn(str(task["id"]), task["worker"], task["type"] is not None)
            time.sleep(0.02)
        if self._process.returncode != 0:
            raise HillError(self._errors.read_text().strip())
        return None

    def finish(self, turn: Turn, said: str) -> None:
        """Text that does not fit the task's type fails it, which its `retry` can see."""
        result = ["-"] if turn.has_result else []
        done = self._task("done", turn.task_id, *result, text=said)
        if done.returncode != 0:
            self._task("fail", turn.task_id, "-", text=done.stderr)

    def _task(self, *words: str, text: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self._hill, "task", *words, "--state", self._state],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    @staticmethod
    def _stop(
        process: subprocess.Popen[bytes], folder: tempfile.TemporaryDirectory[str]
    ) -> None:
        process.terminate()
        process.wait()
        folder.cleanup()


class HillSelector:
    """A `selector_func` that never leaves the choice to a model.

    Each task with no body is one turn of the agent that is named as its worker, and
    what the agent says is the task's result. `call` starts the plan; for `team.hill`
    it is `team()` by default.
    """

    def __init__(
        self, program: str | Path, call: str | None = None, hill: str = "hill"
    ) -> None:
        self._program = Path(program).absolute()
        self._call = call or f"{self._program.stem}()"
        self._hill = hill
        self._plan: Plan | None = None
        self._turn: Turn | None = None
        self._last_heard: str | None = None

    def __call__(self, messages: Messages) -> str:
        turn = self._advance(messages)
        if turn is None:
            raise HillError("the plan is done; end the chat with `termination()`")
        return turn.speaker

    def termination(self) -> FunctionalTermination:
        """Ends the chat when the plan is done. The team's next run starts it afresh."""

        async def is_done(messages: Messages) -> bool:
            return await asyncio.to_thread(self._advance, messages) is None

        return FunctionalTermination(is_done)

    def close(self) -> None:
        """Abandons the plan, if it is under way."""
        if self._plan is not None:
            self._plan.close()
        self._plan = self._turn = None

    def _advance(self, messages: Messages) -> Turn | None:
        if self._plan is None:
            self._plan = Plan(self._hill, self._program, self._call)
        # The termination condition and the selector both hear of each message.
        if messages and messages[-1].id != self._last_heard:
            self._last_heard = messages[-1].id
            if self._turn and messages[-1].source == self._turn.speaker:
                self._plan.finish(self._turn, messages[-1].to_text())
                self._turn = None
        try:
            self._turn = self._turn or self._plan.next_turn()
        finally:
            if self._turn is None:
                self.close()
        return self._turn
