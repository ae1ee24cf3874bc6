// A fresh lapse-lab for one test of node:test. Copy this file beside your tests.
const { execFile } = require("node:child_process");
const { mkdtemp, rm } = require("node:fs/promises");
const { tmpdir } = require("node:os");
const { join } = require("node:path");

// The lab ends with the test `t`. The options are those of `lapse-lab up`, such as "--etcd".
exports.startLab = async (t, ...options) => {
  const folder = await mkdtemp(join(tmpdir(), "lab-"));

  // Gives an order, as in lab("lag", "n2", "1s"), and resolves once it has taken effect.
  const lab = (...words) =>
    new Promise((resolve, reject) =>
      execFile("lapse-lab", [...words, "--dir", folder, "--json"], (error, output) =>
        error ? reject(error) : resolve(JSON.parse(output))));

  lab.url = async (node = "primary") => {
    const { primary, nodes } = await lab("status");
    return nodes.find(({ name }) => name === (node === "primary" ? primary : node)).url;
  };

  t.after(async () => {
    await lab("down");
    await rm(folder, { recursive: true });
  });
  await lab("up", "--detach", "--port", "0", ...options);
  return lab;
};
