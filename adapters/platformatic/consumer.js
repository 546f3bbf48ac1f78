// @platformatic/kafka's Consumer as a consumer program.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import zlib from "node:zlib";
import { Consumer } from "@platformatic/kafka";

/**
 * @typedef {object} Request
 * @property {string} bootstrap
 * @property {string} topic
 * @property {{partition: number, offset: string}[]} partitions
 * @property {string} isolation
 */

// The client calls this, which Node has only from version 22.
Promise.withResolvers ??= () => {
  /** @type {any} */
  const parts = {};
  parts.promise = new Promise((resolve, reject) => {
    Object.assign(parts, { resolve, reject });
  });
  return parts;
};

/** @param {Buffer | null | undefined} data */
const base64 = (data) => data?.toString("base64") ?? null;

/** @param {object} line */
const send = (line) => console.log(JSON.stringify(line));

/** @param {Request} request */
async function consume({ bootstrap, topic, partitions, isolation }) {
  const unfinished = new Set(partitions.map((one) => one.partition));
  const assigned = { topic, partitions: [...unfinished] };
  const consumer = new Consumer({
    clientId: "batchfuzz",
    groupId: randomUUID(),
    bootstrapBrokers: [bootstrap],
    retries: 0,
    // It can only join a group, in which it then picks its own partitions.
    partitionAssigner: (memberId) => [
      { memberId, assignments: new Map([[topic, assigned]]) },
    ],
  });
  const records = [];
  try {
    const stream = await consumer.consume({
      topics: [topic],
      mode: "manual",
      fallbackMode: "fail",
      offsets: partitions.map(({ partition, offset }) => {
        return { topic, partition, offset: BigInt(offset) };
      }),
      isolationLevel: isolation === "read_committed" ? 1 : 0,
      autocommit: false,
    });
    for await (const message of stream) {
      if (message.key?.toString() === "batchfuzz-end") {
        unfinished.delete(message.partition);
        if (unfinished.size === 0) break;
        continue;
      }
      // Older releases have only the map.
      const headers = message.headerEntries ?? [...message.headers];
      records.push({
        partition: message.partition,
        offset: String(message.offset),
        timestamp: String(message.timestamp),
        key: base64(message.key),
        value: base64(message.value),
        headers: headers.map(
          /** @param {Buffer[]} pair */ (pair) => pair.map(base64),
        ),
      });
    }
    return records;
  } finally {
    consumer.close(true, () => {});
  }
}

const manifest = "node_modules/@platformatic/kafka/package.json";
const { version } = JSON.parse(readFileSync(manifest, "utf8"));
const codecs = ["none", "gzip", "snappy", "lz4"];
// It takes zstd from Node, which has it from version 22.15.
if ("zstdCompressSync" in zlib) codecs.push("zstd");
send({
  protocol: 1,
  name: `@platformatic/kafka ${version}`,
  role: "consumer",
  magics: [2],
  codecs,
  checks_crc: false,
});
for await (const line of createInterface(process.stdin)) {
  const request = JSON.parse(line);
  const reply = await consume(request).then(
    (records) => ({ records }),
    ({ name, message }) => ({ error: { class: name, message } }),
  );
  send({ id: request.id, ...reply });
}
process.exit();
