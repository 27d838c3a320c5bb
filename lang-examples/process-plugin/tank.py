"""A pretend water tank, as a hill plugin. Put a real driver in place of the three functions."""

import json
import sys
import threading
from collections.abc import Callable, Iterator

pumping = threading.Event()
printing = threading.Lock()


def pump(on: bool) -> None:
    if on:
        pumping.set()
    else:
        pumping.clear()


def serial_number() -> str:
    return "T-1000"


def level(stopped: threading.Event) -> Iterator[float]:
    percent = 30.0
    while not stopped.wait(0.1):
        percent += 10 if pumping.is_set() else -2
        yield percent


# The rest is the protocol, and is the same for any plugin.

CALLS: dict[str, Callable[..., object]] = {"pump": pump, "serial_number": serial_number}
STREAMS: dict[str, Callable[..., Iterator[object]]] = {"level": level}


def send(**line: object) -> None:
    with printing:
        print(json.dumps(line), flush=True)


def call(number: int, name: str, args: list[object]) -> None:
    try:
        send(id=number, result=CALLS[name](*args))
    except Exception as error:  # noqa: BLE001 - hill is told of any failure
        send(id=number, error=str(error))


def stream(number: int, name: str, args: list[object]) -> None:
    try:
        for message in STREAMS[name](*args):
            send(id=number, message=message)
        send(id=number, result=None)
    except Exception as error:  # noqa: BLE001 - hill is told of any failure
        send(id=number, error=str(error))


def main() -> None:
    stops: dict[int, threading.Event] = {}
    for request in map(json.loads, sys.stdin):
        if "hill" in request:
            send(hill=1)
        elif "call" in request:
            call(request["id"], request["call"], request["args"])
        elif "stream" in request:
            stop = stops[request["id"]] = threading.Event()
            work = (request["id"], request["stream"], [stop, *request["args"]])
            threading.Thread(target=stream, args=work, daemon=True).start()
        elif request["id"] in stops:
            stops.pop(request["id"]).set()


if __name__ == "__main__":
    main()
