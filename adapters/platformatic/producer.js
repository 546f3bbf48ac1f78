// @platformatic/kafka's Producer as a producer program.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import zlib from "node:zlib";
import { Producer } from "@platformatic/kafka";

/**
 * @typedef {string | null} Bytes
 * @typedef {object} Request
 * @property {string} bootstrap
 * @property {string} topic
 * @property {number} partition
 * @property {import("@platformatic/kafka").CompressionAlgorithmValue} codec
 * @property {boolean} idempotent
 * @property {{timestamp: string, key: Bytes, value: Bytes, headers: Bytes[][]}[]} records
 */

/** @param {Bytes} text */
const bytes = (text) =>
  text === null ? undefined : Buffer.from(text, "base64");

/** @param {object} line */
const send = (line) => console.log(JSON.stringify(line));

// The client needs this, and Node 20 lacks it.
Reflect.set(Promise, "withResolvers", () => {
  const ends = {};
  const promise = new Promise((resolve, reject) => {
    Object.assign(ends, { resolve, reject });
  });
  return { promise, ...ends };
});

const producers = new Map();

/** @param {Request} request */
async function produce(request) {
  const { bootstrap, topic, partition, codec, idempotent, records } = request;
  if (!producers.has(idempotent)) {
    const client = { clientId: "batchfuzz", bootstrapBrokers: [bootstrap] };
    const producer = new Producer({ ...client, idempotent, retryDelay: 1 });
    producers.set(idempotent, producer);
  }
  const messages = records.map(({ timestamp, key, value, headers }) => ({
    topic,
    partition,
    timestamp: BigInt(timestamp),
    key: bytes(key),
    value: bytes(value),
    headers: new Map(headers.map(([name, one]) => [bytes(name), bytes(one)])),
  }));
  await producers.get(idempotent).send({ messages, compression: codec });
}

const manifest = "node_modules/@platformatic/kafka/package.json";
const { version } = JSON.parse(readFileSync(manifest, "utf8"));
const name = `@platformatic/kafka ${version}`;
const codecs = ["none", "gzip", "snappy", "lz4"];
// It takes zstd from Node, which has it from version 22.15.
if ("zstdCompressSync" in zlib) codecs.push("zstd");
send({ protocol: 1, name, role: "producer", codecs });
for await (const line of createInterface(process.stdin)) {
  const request = JSON.parse(line);
  const error = await produce(request).then(
    () => null,
    ({ name, message }) => ({ class: name, message }),
  );
  send({ id: request.id, error });
}
process.exit();
