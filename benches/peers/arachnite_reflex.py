"""From a sense yielding a reading to a reflex's action being entered, in Arachnite.

Ticks are driven by hand, so the wait for the next tick is left out. Prints the median seconds.
"""

import asyncio
import statistics
import time

from arachnite import (
    BaseActionNode,
    BaseReflexInstinctNode,
    BaseSenseNode,
    Context,
    Proposal,
    Result,
    RuntimeBuilder,
    Signal,
)

TRIALS = 5000
yielded: list[int] = []
entered: list[int] = []


class Temperature(BaseSenseNode):
    node_id = signal_kind = "temperature"
    poll_interval_s = 0.0

    async def read(self) -> Signal:
        signal = Signal(self.node_id, self.signal_kind, 90.0, 1.0, time.monotonic())
        yielded.append(time.perf_counter_ns())
        return signal


class Overheat(BaseReflexInstinctNode):
    node_id = "overheat"
    priority = 200

    async def evaluate(self, ctx: Context) -> Proposal | None:
        if ctx.signals[0].value > 80:
            return Proposal(self.node_id, "alarm", self.priority, 1.0)
        return None


class Alarm(BaseActionNode):
    node_id = "alarm"

    async def execute(self, proposal: Proposal) -> Result:
        entered.append(time.perf_counter_ns())
        return Result(action_id=self.node_id, success=True)


async def main() -> None:
    builder = RuntimeBuilder().log_sinks([]).sense(Temperature).instinct(Overheat).action(Alarm)
    runtime = builder.build()
    for _ in range(TRIALS):
        await runtime.tick()
    waits = [end - start for start, end in zip(yielded, entered, strict=True)]
    print(statistics.median(waits) / 1e9)


if __name__ == "__main__":
    asyncio.run(main())
