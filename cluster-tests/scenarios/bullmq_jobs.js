// Runs BullMQ jobs on the server at $CACHE. Prints "running", goes on until a line comes on its
// input, and prints how many jobs ran exactly once and were seen to have completed.
const assert = require("node:assert/strict");
const { Queue, QueueEvents, Worker } = require("bullmq");
const Redis = require("ioredis");

const JOBS_AT_ONCE = 4;

function fail(error) {
  console.error(error);
  process.exit(1);
}

function options() {
  const retryStrategy = () => fail("a connection was closed");
  return { connection: new Redis(process.env.CACHE, { maxRetriesPerRequest: null, retryStrategy }) };
}

async function main() {
  const queue = new Queue("sums", options());
  const events = new QueueEvents("sums", options());
  const started = new Set();
  const worker = new Worker("sums", async (job) => {
    if (started.has(job.id)) fail(`job ${job.id} ran twice`);
    started.add(job.id);
    return job.data.number * 2;
  }, { ...options(), concurrency: JOBS_AT_ONCE });
  for (const source of [queue, events, worker]) source.on("error", fail);
  await events.waitUntilReady();

  let count = 0;
  async function runJob() {
    const number = count++;
    const job = await queue.add("double", { number }, { delay: number % 2 ? 50 : 0 });
    assert.equal(await job.waitUntilFinished(events, 20000), number * 2);
    assert.equal((await queue.getJob(job.id)).returnvalue, number * 2);
  }
  await runJob();
  console.log("running");
  let stopped = false;
  process.stdin.once("data", () => (stopped = true));
  await Promise.all(Array.from({ length: JOBS_AT_ONCE }, async () => {
    while (!stopped) await runJob();
  }));
  assert.equal(await queue.getCompletedCount(), count);
  return count;
}

main().then((count) => process.stdout.write(`${count}\n`, () => process.exit()), fail);
