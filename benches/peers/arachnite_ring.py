"""The `ring` workload in Arachnite.

Reads a JSON list of steps, each a list of readings. The first step is not timed. Prints the
nanoseconds for each step, and the number of switch-ons.
"""

import asyncio
import json
import sys
import time

from arachnite import (
    BaseActionNode,
    BaseInstinctNode,
    BaseSenseNode,
    Context,
    Proposal,
    Result,
    RuntimeBuilder,
    Signal,
)


class Ring:
    def __init__(self, size: int) -> None:
        self.readings = [0.0] * size
        self.outputs = [False] * size
        self.switched = 0


def add_rule(builder: RuntimeBuilder, ring: Ring, index: int) -> None:
    following = (index + 1) % len(ring.outputs)

    class Sense(BaseSenseNode):
        node_id = signal_kind = f"s{index}"
        poll_interval_s = 0.0

        async def read(self) -> Signal:
            return Signal(self.node_id, self.signal_kind, ring.readings[index], 1.0, time.monotonic())

    class Rule(BaseInstinctNode):
        node_id = f"r{index}"

        async def evaluate(self, ctx: Context) -> Proposal | None:
            # Signals come in the order of their senses, which saves a search.
            on = ctx.signals[index].value > 80 and ctx.signals[following].value < 50
            if on == ring.outputs[index]:
                return None
            return Proposal(self.node_id, f"o{index}", self.priority, 1.0, parameters={"on": on})

    class Output(BaseActionNode):
        node_id = f"o{index}"

        async def execute(self, proposal: Proposal) -> Result:
            ring.outputs[index] = proposal.parameters["on"]
            ring.switched += proposal.parameters["on"]
            return Result(action_id=self.node_id, success=True)

    builder.sense(Sense).instinct(Rule).action(Output)


async def main() -> None:
    first, *steps = json.load(sys.stdin)
    ring, builder = Ring(len(first)), RuntimeBuilder().log_sinks([])
    for index in range(len(first)):
        add_rule(builder, ring, index)
    runtime = builder.build()
    ring.readings = first
    await runtime.tick()
    ring.switched, began = 0, time.perf_counter_ns()
    for ring.readings in steps:
        await runtime.tick()
    print((time.perf_counter_ns() - began) / len(steps), ring.switched)


if __name__ == "__main__":
    asyncio.run(main())
