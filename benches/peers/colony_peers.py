"""The work of `benches/colony.rs` in stigmergy-scheduler and anthills.

Takes Cargo's target folder, in which that benchmark has left its times and its answers.
"""

import asyncio
import json
import statistics
import sys
import time
from pathlib import Path

from anthills.board import Pheromone, PheromoneBoard
from stigmergy import DispatchResult, StigmergyScheduler, TaskSpec

TASKS = 1000
TRACES = 100_000


async def pick(count: int) -> tuple[list[int], list[float]]:
    """The priorities of the first tasks that are picked, and the seconds that each pick took."""
    scheduler = StigmergyScheduler(wake_threshold=0.0)
    picked: list[int] = []

    async def dispatch(agent_id: str, task: TaskSpec) -> DispatchResult:
        picked.append(round(task.priority * 100))
        return DispatchResult(success=True)

    scheduler.set_dispatcher(dispatch)
    for index in range(TASKS):
        await scheduler.add_task(TaskSpec(f"t{index}", "", "crew", (1 + index % 99) / 100))
    times = []
    for _ in range(count):
        began = time.perf_counter()
        await scheduler.tick()
        await asyncio.sleep(0)  # Lets the task that was picked finish.
        times.append(time.perf_counter() - began)
    return picked, times


def trace(index: int) -> Pheromone:
    luck = 10_007 if index % 5 == 0 else index * 7919 % 10_007
    strength = 0.02 + (luck + index) / 200_000
    return Pheromone("scent", {"place": f"t{index:06}"}, strength, ttl_seconds=3600)


def deposit(count: int) -> tuple[list[str], list[float]]:
    """The strongest trace after each further deposit, and the seconds that each took."""
    board = PheromoneBoard()  # type: ignore[no-untyped-call, unused-ignore]
    for index in range(TRACES):
        board.deposit(trace(index))
    places, times = [], []
    for index in range(TRACES, TRACES + count):
        began = time.perf_counter()
        board.deposit(trace(index))
        # The board lists the newest first, and in a tie hill gives the oldest of these.
        strongest = max(reversed(board.read("scent")), key=lambda found: found.intensity)
        times.append(time.perf_counter() - began)
        places.append(strongest.payload["place"])
    return places, times


def hill_seconds(target: Path, name: str, size: int) -> float:
    estimates = target / "criterion" / "colony" / name / str(size) / "new" / "estimates.json"
    return float(json.loads(estimates.read_text())["median"]["point_estimate"]) / 1e9


def report(target: Path, name: str, size: int, peer: str, times: list[float]) -> None:
    ours, theirs = hill_seconds(target, name, size), statistics.median(times)
    growth = hill_seconds(target, name, 100_000) / hill_seconds(target, name, 1000)
    print(
        f"{name} among {size:,}: hill {ours * 1e6:.2f} µs, {peer} {theirs * 1e3:.1f} ms, "
        f"{theirs / ours:,.0f} times as long; hill among 100,000 / among 1,000: {growth:.2f}"
    )


def main() -> None:
    target = Path(sys.argv[1])
    answers = json.loads((target / "tmp" / "colony.json").read_text())
    picked, pick_times = asyncio.run(pick(len(answers["pick"])))
    places, deposit_times = deposit(len(answers["deposit"]))
    if {"pick": picked, "deposit": places} != answers:
        sys.exit(f"the answers differ\nhill: {answers}\npeers: {picked} {places}")
    report(target, "pick", TASKS, "stigmergy-scheduler", pick_times)
    report(target, "pick_and_run", TASKS, "stigmergy-scheduler", pick_times)
    report(target, "deposit", TRACES, "anthills", deposit_times)


if __name__ == "__main__":
    main()
