// node clients.js LIBRARY PORT: writes and reads back without a pause. For each line of input, it
// goes on until a whole round has succeeded, and prints the errors that it met since the last.
const assert = require("node:assert");
const readline = require("node:readline");

const [library, port] = [process.argv[2], Number(process.argv[3])];
const host = "127.0.0.1";
const heard = [];

const CONNECT = {
  async ioredis() {
    const client = new (require("ioredis").Cluster)([{ host, port }], { scaleReads: "slave" });
    client.on("error", () => {});
    const subscriber = client.duplicate().on("error", () => {});
    await subscriber.on("message", (_, text) => heard.push(text)).subscribe("news");
    return { client, publish: (text) => client.publish("news", text) };
  },
  async "node-redis"() {
    const client = require("redis").createCluster({
      rootNodes: [{ socket: { host, port } }],
      useReplicas: true,
    });
    await client.on("error", () => {}).connect();
    await client.subscribe("news", (text) => heard.push(text));
    return { client, publish: (text) => client.publish("news", text) };
  },
  async "valkey-glide"() {
    const glide = require("@valkey/valkey-glide");
    glide.Logger.init("off");
    const client = await glide.GlideClusterClient.createClient({
      addresses: [{ host, port }],
      readFrom: "preferReplica",
      requestTimeout: 5000,
      advancedConfiguration: { connectionTimeout: 5000 },
      pubsubSubscriptions: {
        channelsAndPatterns: { 0: new Set(["news"]) },
        callback: (message) => heard.push(message.message),
      },
    });
    return { client, publish: (text) => client.publish(text, "news") };
  },
};

const pause = () => new Promise((resolve) => setTimeout(resolve, 5));

async function main() {
  const { client, publish } = await CONNECT[library]();
  while (!heard.includes("hello")) await publish("hello").then(pause);

  let isAsked = false;
  let errors = [];
  const input = readline.createInterface({ input: process.stdin });
  input.on("line", () => (isAsked = true)).on("close", () => process.exit(0));
  const acknowledged = new Array(30).fill(0);
  const visit = async (index, round) => {
    const key = `${library}:${index}`;
    assert.ok(Number(await client.get(key)) >= acknowledged[index], `${key} has gone back`);
    await client.set(key, String(round));
    acknowledged[index] = round;
    assert.ok(Number(await client.get(key)) >= round, `${key} is stale`);
  };
  for (let round = 1; ; round++) {
    const wasAsked = isAsked;
    const outcomes = await Promise.allSettled(acknowledged.map((_, index) => visit(index, round)));
    const failures = outcomes.flatMap((outcome) => outcome.reason ?? []);
    for (const failure of failures) if (failure instanceof assert.AssertionError) throw failure;
    errors.push(...failures.map(String));
    if (wasAsked && failures.length === 0) {
      console.log(JSON.stringify([...new Set(errors)]));
      [isAsked, errors] = [false, []];
    }
    await pause();
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
