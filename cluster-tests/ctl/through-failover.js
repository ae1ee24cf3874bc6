// through-failover.js LIBRARY PASSWORD PORT...: finds the primary by Sentinel's protocol, and for
// each line of its input writes, and prints the port of the node that it takes for the primary.
const readline = require('node:readline');
const {setTimeout: pause} = require('node:timers/promises');

const [library, password, ...ports] = process.argv.slice(2);
const nodes = ports.map((port) => ({host: '127.0.0.1', port: Number(port)}));

const connect = {
  async ioredis() {
    const Redis = require('ioredis');
    const client = new Redis({
      sentinels: nodes, name: 'main', password, sentinelPassword: password, failoverDetector: true,
    });
    client.on('error', () => {});
    return client;
  },
  async redis() {
    const client = require('redis').createSentinel({
      name: 'main', sentinelRootNodes: nodes, nodeClientOptions: {password},
      sentinelClientOptions: {password},
    });
    client.on('error', () => {});
    return client.connect();
  },
};

async function portOfPrimary(client) {
  for (;;) {
    try {
      await client.set('written', library);
      const info = await client.info();
      if (info.includes('role:master')) return /tcp_port:(\d+)/.exec(info)[1];
    } catch (error) {
      console.error(error.message);
    }
    await pause(20);
  }
}

async function main() {
  const client = await connect[library]();
  for await (const _ of readline.createInterface({input: process.stdin})) {
    console.log(await portOfPrimary(client));
  }
  process.exit(0);
}

main();
