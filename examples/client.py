"""Reads what `--publish PORT` offers, without mainlobe: python client.py tcp://127.0.0.1:PORT"""

import json
import struct
import sys

import numpy as np
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1])
socket.subscribe(b"")
while True:
    data = b"".join(socket.recv_multipart())
    magic, version, flags, text, arrays, start, count = struct.unpack_from("<4sHHIIqq", data)
    at = 32 + 8 * arrays + text
    stream = json.loads(data[at - text : at])
    if stream.get("type") == "end":
        break
    rows = struct.unpack_from(f"<{arrays}q", data, 32)
    for length, (name, field) in zip(rows, stream.get("fields", {}).items(), strict=True):
        array = np.ndarray((length, *field["shape"]), field["dtype"], data, at)
        at += array.nbytes + -array.nbytes % 8
        print(stream["name"], start, name, array.tolist())
