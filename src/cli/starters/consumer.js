// A consumer program for batchfuzz, on KafkaJS. Put your own client in `consume`.
//
//   npm install kafkajs kafkajs-snappy
//   batchfuzz conform -- node consumer.js

const { randomUUID } = require("node:crypto");
const readline = require("node:readline");
const kafkajs = require("kafkajs");
const { version } = require("kafkajs/package.json");

const { CompressionCodecs, CompressionTypes, Kafka } = kafkajs;
CompressionCodecs[CompressionTypes.Snappy] = require("kafkajs-snappy");

/**
 * @typedef {object} Request
 * @property {number} id
 * @property {string} bootstrap
 * @property {string} topic
 * @property {{partition: number, offset: string}[]} partitions
 * @property {string} isolation
 */

/** @param {Buffer | string | null | undefined} data */
const base64 = (data) =>
  data == null ? null : Buffer.from(data).toString("base64");

/** @param {object} line */
const send = (line) => console.log(JSON.stringify(line));

/**
 * The records of each partition, up to the one whose key is batchfuzz-end.
 * @param {Request} request
 * @returns {Promise<object[]>}
 */
async function consume({ bootstrap, topic, partitions, isolation }) {
  const kafka = new Kafka({ brokers: [bootstrap], logLevel: 0 });
  const consumer = kafka.consumer({
    groupId: randomUUID(),
    readUncommitted: isolation === "read_uncommitted",
    retry: { retries: 0, restartOnFailure: async () => false },
  });
  const unfinished = new Set(partitions.map((one) => one.partition));
  // KafkaJS can only subscribe, so the other partitions are paused.
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    const all = payload.memberAssignment[topic];
    const others = all.filter((partition) => !unfinished.has(partition));
    consumer.pause([{ topic, partitions: others }]);
    partitions.forEach((one) => consumer.seek({ topic, ...one }));
  });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  /** @type {object[]} */
  const records = [];
  return new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, ({ payload }) => reject(payload.error));
    /** @type {import("kafkajs").EachMessageHandler} */
    const eachMessage = async ({ partition, message }) => {
      if (message.key?.toString() === "batchfuzz-end") {
        unfinished.delete(partition);
        if (unfinished.size === 0) resolve(records);
        return;
      }
      records.push({
        partition,
        offset: message.offset,
        timestamp: message.timestamp ?? "-1",
        key: base64(message.key),
        value: base64(message.value),
        headers: Object.entries(message.headers ?? {}).flatMap(([key, all]) =>
          [all].flat().map((value) => [base64(key), base64(value)]),
        ),
      });
    };
    consumer.run({ autoCommit: false, eachMessage }).catch(reject);
  }).finally(() => void consumer.disconnect().catch(console.error));
}

async function main() {
  send({
    protocol: 1,
    name: `kafkajs ${version}`,
    role: "consumer",
    codecs: ["none", "gzip", "snappy"],
    checks_crc: false,
  });
  for await (const line of readline.createInterface(process.stdin)) {
    const request = JSON.parse(line);
    const reply = await consume(request).then(
      (records) => ({ records }),
      ({ name, message }) => ({ error: { class: name, message } }),
    );
    send({ id: request.id, ...reply });
  }
  process.exit();
}

main();
