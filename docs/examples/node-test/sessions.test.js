const assert = require("node:assert/strict");
const { test } = require("node:test");
const Redis = require("ioredis");
const { startLab } = require("./lab.js");

async function connect(t, lab, options) {
  const cache = new Redis(await lab.url(), options).on("error", () => {});
  t.after(() => cache.disconnect());
  return cache;
}

test("a session ends after an hour", async (t) => {
  const lab = await startLab(t);
  const cache = await connect(t, lab);
  await cache.set("session:42", "alice", "EX", 3600);
  await lab("advance", "61m");
  assert.equal(await cache.get("session:42"), null);
});

test("ioredis repeats a write whose reply was lost", async (t) => {
  const lab = await startLab(t);
  const cache = await connect(t, lab, { connectionName: "checkout" });
  await lab("lose-reply", "client:checkout");
  assert.equal(await cache.incr("orders"), 2);
});
