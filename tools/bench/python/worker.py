"""A Python peer of the bench: `worker.py PEER MACHINE`. src/protocol.ts describes the messages."""

import gc
import json
import sys
import time

REPLY_PREFIX = "@reply "


def open_peer(name, machine):
    if name in ("numpy", "cupy"):
        from array_peers import CuPyPeer, NumPyPeer

        return NumPyPeer() if name == "numpy" else CuPyPeer()
    from torch_peers import TorchPeer

    return TorchPeer(name, "cuda" if machine == "gpu" else "cpu")


def probed(result, places):
    """Several results have one size, and are counted one after another."""
    if isinstance(result, float):
        return [result]
    parts = [part.reshape(-1) for part in (result if isinstance(result, tuple) else [result])]
    return [float(parts[place // len(parts[0])][place % len(parts[0])]) for place in places]


class Worker:
    def __init__(self, peer):
        self.peer = peer
        self.call = None

    def seconds_of(self, calls):
        call = self.call
        self.peer.sync()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        self.peer.sync()
        return time.perf_counter() - start

    def hello(self):
        return {"device": self.peer.device_name, "version": self.peer.version}

    def load(self, task):
        self.unload()
        self.call = self.peer.load(task)
        first = self.seconds_of(1)
        values = [repr(value) for value in getattr(self.call, "values", None) or probed(self.call(), task["probes"])]
        self.peer.reset_peak()
        return {"firstCallSeconds": first, "values": values}

    def sample(self, calls):
        # An untimed call wakes the device and its threads after the other contenders' turns.
        if calls > 1:
            self.call()
        return {"seconds": self.seconds_of(calls)}

    def unload(self):
        peak = self.peer.peak_bytes()
        self.call = None
        self.peer.sync()
        # A decoder refers to itself, and would count in the next row's peak.
        gc.collect()
        self.peer.release()
        return {"peakBytes": peak}


def main():
    worker = None
    for line in sys.stdin:
        request = json.loads(line)
        try:
            worker = worker or Worker(open_peer(*sys.argv[1:3]))
            reply = getattr(worker, request.pop("op"))(**request)
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"[:600]}
        print(f"\n{REPLY_PREFIX}{json.dumps(reply)}", flush=True)


main()
