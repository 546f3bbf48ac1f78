// A producer program for batchfuzz, on KafkaJS. Put your own client in `produce`.
//
//   npm install kafkajs kafkajs-snappy
//   batchfuzz conform -- node producer.js

const readline = require("node:readline");
const kafkajs = require("kafkajs");
const { version } = require("kafkajs/package.json");

const { CompressionCodecs, CompressionTypes, Kafka } = kafkajs;
CompressionCodecs[CompressionTypes.Snappy] = require("kafkajs-snappy");

const CODECS = {
  none: CompressionTypes.None,
  gzip: CompressionTypes.GZIP,
  snappy: CompressionTypes.Snappy,
};

/**
 * @typedef {string | null} Bytes
 * @typedef {object} Request
 * @property {string} bootstrap
 * @property {string} topic
 * @property {number} partition
 * @property {keyof typeof CODECS} codec
 * @property {boolean} idempotent
 * @property {{timestamp: string, key: Bytes, value: Bytes, headers: [string, Bytes][]}[]} records
 */

/** @param {Bytes} text */
const bytes = (text) => (text === null ? null : Buffer.from(text, "base64"));

/** @param {object} line */
const send = (line) => console.log(JSON.stringify(line));

/** @type {Map<boolean, import("kafkajs").Producer>} */
const producers = new Map();

/** @param {Request} request */
async function connect({ bootstrap, idempotent }) {
  // Shorter waits only make the run quicker.
  const retry = { initialRetryTime: 1 };
  const producer =
    producers.get(idempotent) ??
    new Kafka({ brokers: [bootstrap], logLevel: 0, retry }).producer({
      idempotent,
    });
  producers.set(idempotent, producer);
  await producer.connect();
  return producer;
}

/**
 * Resolves once every record is acknowledged.
 * @param {Request} request
 */
async function produce(request) {
  const { topic, partition, codec, records } = request;
  const messages = records.map(({ timestamp, key, value, headers: pairs }) => {
    // KafkaJS takes headers as an object, with a list of values for each key.
    const headers = Object.create(null);
    for (const [name, one] of pairs) {
      (headers[String(bytes(name))] ??= []).push(bytes(one));
    }
    const data = { key: bytes(key), value: bytes(value) };
    return { partition, timestamp, headers, ...data };
  });
  const producer = await connect(request);
  await producer.send({ topic, compression: CODECS[codec], messages });
}

async function main() {
  const [name, codecs] = [`kafkajs ${version}`, Object.keys(CODECS)];
  send({ protocol: 1, name, role: "producer", codecs });
  for await (const line of readline.createInterface(process.stdin)) {
    const request = JSON.parse(line);
    const error = await produce(request).then(
      () => null,
      ({ name, message }) => ({ class: name, message }),
    );
    send({ id: request.id, error });
  }
  process.exit();
}

main();
