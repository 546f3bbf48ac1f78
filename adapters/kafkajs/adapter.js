// KafkaJS behind the batchfuzz adapter protocol.
//
// Runs the fetch response's decodeMessages and the consumer's Batch, and moves
// the position as src/consumer/runner.js does. Only gzip is built in; snappy
// comes from the plug-in kafkajs-snappy.

const readline = require("node:readline");
const { CompressionCodecs, CompressionTypes } = require("kafkajs");
const { version } = require("kafkajs/package.json");
const Batch = require("kafkajs/src/consumer/batch");
const Decoder = require("kafkajs/src/protocol/decoder");
const decodeMessages = require("kafkajs/src/protocol/requests/fetch/v4/decodeMessages");

CompressionCodecs[CompressionTypes.Snappy] = require("kafkajs-snappy");

/**
 * @typedef {object} Message
 * @property {string} offset
 * @property {string} [timestamp] Absent in magic 0.
 * @property {Buffer | null} key
 * @property {Buffer | null} value
 * @property {Record<string, Buffer | null | (Buffer | null)[]>} [headers]
 */

const GREETING = {
  protocol: 1,
  name: `kafkajs ${version}`,
  magics: [0, 1, 2],
  codecs: ["none", "gzip", "snappy"],
  checks_crc: false,
  control_records: "hidden",
  reports_next_offset: true,
};

// The consumer drops records below its position, which is never under 0.
const START_POSITION = "0";

/**
 * @param {Buffer} data
 * @returns {Promise<{messages: Message[], nextOffset: string | null}>}
 */
async function consume(data) {
  const size = Buffer.alloc(4);
  size.writeInt32BE(data.length);
  const messages = await decodeMessages(
    new Decoder(Buffer.concat([size, data])),
  );
  const batch = new Batch("topic", START_POSITION, { partition: 0, messages });
  const advances = !batch.isEmpty() || batch.isEmptyDueToFiltering();
  return {
    messages: batch.messages,
    nextOffset: advances ? String(BigInt(batch.lastOffset()) + 1n) : null,
  };
}

/** @param {Buffer | null} bytes */
function encodeBytes(bytes) {
  return bytes === null ? null : Buffer.from(bytes).toString("base64");
}

/** @param {Message} message */
function encodeMessage({ offset, timestamp = "-1", key, value, headers = {} }) {
  return {
    offset,
    timestamp,
    key: encodeBytes(key),
    value: encodeBytes(value),
    // KafkaJS gathers the values of a repeated key in an array.
    headers: Object.entries(headers).flatMap(([name, values]) =>
      [values]
        .flat()
        .map((one) => [encodeBytes(Buffer.from(name)), encodeHeaderValue(one)]),
    ),
  };
}

/**
 * Under a key such as "constructor", KafkaJS also hands out the inherited member.
 *
 * @param {unknown} value
 */
function encodeHeaderValue(value) {
  return encodeBytes(
    value === null || Buffer.isBuffer(value)
      ? value
      : Buffer.from(String(value)),
  );
}

/** @param {Buffer} data */
async function verdict(data) {
  let fetched;
  try {
    fetched = await consume(data);
  } catch (thrown) {
    const { name, message } =
      thrown instanceof Error ? thrown : new Error(String(thrown));
    return { records: [], next_offset: null, error: { class: name, message } };
  }
  return {
    records: fetched.messages.map(encodeMessage),
    next_offset: fetched.nextOffset,
    error: null,
  };
}

async function main() {
  console.log(JSON.stringify(GREETING));
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { id, data } = JSON.parse(line);
    const reply = { id, ...(await verdict(Buffer.from(data, "base64"))) };
    console.log(JSON.stringify(reply));
  }
}

main();
