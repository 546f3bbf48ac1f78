"""kafka-python behind the batchfuzz adapter protocol.

Runs Fetcher.PartitionRecords from kafka/consumer/fetcher.py, through which
KafkaConsumer reads every fetched partition, with the consumer's defaults.
"""

import json
import sys
from base64 import b64decode, b64encode
from importlib.metadata import version

from kafka.consumer.fetcher import ConsumerRecord, Fetcher
from kafka.errors import KafkaError
from kafka.record import MemoryRecords
from kafka.structs import TopicPartition

Json = dict[str, object]

GREETING: Json = {
    "protocol": 1,
    "name": f"kafka-python {version('kafka-python')}",
    "magics": [0, 1, 2],
    "codecs": ["none", "gzip", "snappy", "lz4", "zstd"],
    "checks_crc": True,
    "control_records": "hidden",
    "reports_next_offset": True,
}

# The consumer drops records below its position, which is never under 0.
START_POSITION = 0


def consume(data: bytes) -> tuple[list[ConsumerRecord], int]:
    """Return the records and the position of the next fetch."""
    batches = MemoryRecords(data)
    # The Fetcher makes this check before it reads any record.
    if data and not batches.has_next():
        raise KafkaError("Failed to make progress reading messages")
    partition = Fetcher.PartitionRecords(
        START_POSITION, TopicPartition("topic", 0), batches
    )
    records: list[ConsumerRecord] = []
    # An error that follows some records is raised by the next take().
    while partition:
        records += partition.take()
    return records, partition.next_fetch_offset


def encode_bytes(data: bytes | None) -> str | None:
    return None if data is None else b64encode(data).decode()


def encode_record(record: ConsumerRecord) -> Json:
    return {
        "offset": str(record.offset),
        "timestamp": str(-1 if record.timestamp is None else record.timestamp),
        "key": encode_bytes(record.key),
        "value": encode_bytes(record.value),
        "headers": [
            [encode_bytes(key.encode()), encode_bytes(value)]
            for key, value in record.headers
        ],
    }


def verdict(data: bytes) -> Json:
    try:
        records, position = consume(data)
    except Exception as error:  # noqa: BLE001 (any exception is a refusal)
        refusal = {"class": type(error).__name__, "message": str(error)}
        return {"records": [], "next_offset": None, "error": refusal}
    return {
        "records": [encode_record(record) for record in records],
        "next_offset": None if position == START_POSITION else str(position),
        "error": None,
    }


def main() -> None:
    print(json.dumps(GREETING), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        reply = {"id": request["id"], **verdict(b64decode(request["data"]))}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
