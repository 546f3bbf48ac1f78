"""aiokafka's AIOKafkaProducer as a producer program."""

import asyncio
import json
import sys
from base64 import b64decode
from typing import Any

from aiokafka import AIOKafkaProducer, __version__

producers: dict[tuple[str, bool], AIOKafkaProducer] = {}


async def connect(bootstrap: str, codec: str, idempotent: bool) -> AIOKafkaProducer:
    if (codec, idempotent) not in producers:
        producers[codec, idempotent] = AIOKafkaProducer(
            bootstrap_servers=bootstrap,
            compression_type=None if codec == "none" else codec,
            enable_idempotence=idempotent,
            retry_backoff_ms=1,
        )
        await producers[codec, idempotent].start()
    return producers[codec, idempotent]


def decoded(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)


async def produce(request: dict[str, Any]) -> None:
    producer = await connect(
        request["bootstrap"], request["codec"], request["idempotent"]
    )
    try:
        sent = [
            await producer.send(
                request["topic"],
                partition=request["partition"],
                timestamp_ms=int(record["timestamp"]),
                key=decoded(record["key"]),
                value=decoded(record["value"]),
                headers=[
                    (b64decode(k).decode(), decoded(v)) for k, v in record["headers"]
                ],
            )
            for record in request["records"]
        ]
    finally:
        await producer.flush()
    await asyncio.gather(*sent)


def send(**line: Any) -> None:
    print(json.dumps(line), flush=True)


send(protocol=1, name=f"aiokafka {__version__}", role="producer")
loop = asyncio.new_event_loop()
for request in map(json.loads, sys.stdin):
    try:
        loop.run_until_complete(produce(request))
        send(id=request["id"], error=None)
    except Exception as error:  # noqa: BLE001
        failure = {"class": type(error).__name__, "message": str(error)}
        send(id=request["id"], error=failure)
