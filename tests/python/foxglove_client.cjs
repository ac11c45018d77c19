// Reads a live server with Foxglove's own packages: foxglove_client.cjs URL RECORDS FRAMES
const { createHash } = require("node:crypto");
const { parse } = require("@foxglove/rosmsg");
const { MessageReader } = require("@foxglove/rosmsg2-serialization");
const { FoxgloveClient } = require("@foxglove/ws-protocol");
const WebSocket = require("ws");

const [url, ...counts] = process.argv.slice(2);
let left = Number(counts[0]) + Number(counts[1]);
const socket = new WebSocket(url, [FoxgloveClient.SUPPORTED_SUBPROTOCOL]);
const client = new FoxgloveClient({ ws: socket });
const readers = new Map();

client.on("advertise", (channels) => {
  for (const { id, schema } of channels) {
    readers.set(client.subscribe(id), new MessageReader(parse(schema, { ros2: true })));
  }
});
client.on("message", ({ subscriptionId, data }) => {
  const message = readers.get(subscriptionId).readMessage(data);
  const { width, height, encoding } = message;
  const shown = encoding
    ? [width, height, encoding, createHash("sha256").update(message.data).digest("hex")]
    : [String(message.n), message.name, ...message.q];
  console.log(JSON.stringify(shown));
  if (--left === 0) client.close();
});
