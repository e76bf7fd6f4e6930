"""pyzmq with no header: one frame a message, over ipc."""

import multiprocessing
import tempfile

import numpy as np
import zmq

from . import CHANNELS, Tally, payloads


def opened(kind, endpoint):
    socket = zmq.Context.instance().socket(kind)
    socket.hwm = 32
    (socket.bind if kind == zmq.PUSH else socket.connect)(endpoint)
    return socket


def relay(folder, copy):
    pull, push = opened(zmq.PULL, f"ipc://{folder}/a"), opened(zmq.PUSH, f"ipc://{folder}/b")
    while True:
        push.send(pull.recv(copy=copy), copy=copy)


def sink(folder, copy, paced, pipe):
    pull, tally = opened(zmq.PULL, f"ipc://{folder}/b"), Tally(paced)
    pull.recv()
    pipe.send("ready")
    while len(frame := pull.recv(copy=copy)):
        tally.take(np.frombuffer(frame, np.float32).reshape(-1, CHANNELS))
    pipe.send(tally.result())


def measure(copy, size, seconds, pace=None):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with tempfile.TemporaryDirectory() as folder, opened(zmq.PUSH, f"ipc://{folder}/a") as push:
        jobs = (relay, (folder, copy)), (sink, (folder, copy, bool(pace), theirs))
        children = [context.Process(target=job, args=arguments, daemon=True) for job, arguments in jobs]
        for child in children:
            child.start()
        push.send(b"")
        ours.recv()
        for data in payloads(size, seconds, pace):
            push.send(data, copy=copy)
        push.send(b"")
        result = ours.recv()
        for child in children:
            child.kill()
            child.join()
    return result
