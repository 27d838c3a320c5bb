"""The work of `benches/targets/colony.rs` in stigmergy-scheduler and anthills.

Prints their first answers, and the median seconds for one.
"""

import asyncio
import json
import statistics
import time

from anthills.board import Pheromone, PheromoneBoard
from stigmergy import DispatchResult, StigmergyScheduler, TaskSpec

TASKS = 1000
TRACES = 100_000
COMPARED = 30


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


def main() -> None:
    picked, pick_times = asyncio.run(pick(COMPARED))
    places, deposit_times = deposit(COMPARED)
    times = {"pick": statistics.median(pick_times), "deposit": statistics.median(deposit_times)}
    print(json.dumps({"answers": {"pick": picked, "deposit": places}, **times}))


if __name__ == "__main__":
    main()
