"""aiokafka behind the batchfuzz adapter protocol.

Runs PartitionRecords from aiokafka/consumer/fetcher.py, through which
AIOKafkaConsumer reads every fetched partition, with the consumer's defaults.
It uses the C readers; AIOKAFKA_NO_EXTENSIONS=1 selects the pure-Python ones.
"""

import json
import sys
from base64 import b64decode, b64encode
from importlib.metadata import version

from aiokafka.consumer.fetcher import READ_UNCOMMITTED, PartitionRecords
from aiokafka.errors import RecordTooLargeError
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import ConsumerRecord, TopicPartition

Json = dict[str, object]

GREETING: Json = {
    "protocol": 1,
    "name": f"aiokafka {version('aiokafka')}",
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
        raise RecordTooLargeError("There are some messages at [Partition=Offset]")
    partition = PartitionRecords(
        tp=TopicPartition("topic", 0),
        records=batches,
        aborted_transactions=None,
        fetch_offset=START_POSITION,
        key_deserializer=None,
        value_deserializer=None,
        check_crcs=True,
        isolation_level=READ_UNCOMMITTED,
    )
    records = list(partition)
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
