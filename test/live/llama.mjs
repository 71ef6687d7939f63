// Finds or fetches llama.cpp's server and a small open model, and runs them on loopback.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const { env } = process;
const cache = join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "mwk-live");
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const run = (program, ...args) => execFileSync(program, args, { stdio: ["ignore", "inherit", "inherit"] });
const onPath = (name) =>
  env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);

function serverProgram() {
  const fetched = join(cache, "llama/bin/llama-server");
  const found = env.LLAMA_SERVER || onPath("llama-server") || (existsSync(fetched) && fetched);
  if (found) return found;
  const conda = ["micromamba", "mamba", "conda"].map(onPath).find(Boolean);
  if (!conda) throw new Error("Put llama-server on PATH, name it in LLAMA_SERVER, or install micromamba to fetch it.");
  run(
    conda,
    "create",
    "-y",
    "-p",
    join(cache, "llama"),
    "--override-channels",
    "-c",
    "conda-forge",
    "llama.cpp=*=cpu*",
  );
  return fetched;
}

function modelArguments() {
  if (env.LIVE_MODEL) return ["--model", env.LIVE_MODEL];
  const file = join(cache, `${REPOSITORY.split("/")[1]}.gguf`);
  if (!existsSync(file)) {
    const work = join(cache, "work");
    mkdirSync(work, { recursive: true });
    run("python3", "-m", "venv", join(work, "venv"));
    run(join(work, "venv/bin/pip"), "install", "--quiet", "gguf", "huggingface_hub", "safetensors", "ml_dtypes");
    run(join(work, "venv/bin/python"), beside("convert.py"), REPOSITORY, join(work, "model"), join(work, "model.gguf"));
    renameSync(join(work, "model.gguf"), file);
    rmSync(work, { recursive: true });
  }
  return ["--model", file, "--chat-template-file", beside("smollm2-tools.jinja")];
}

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

export async function startLlama() {
  const [program, model, port] = [serverProgram(), modelArguments(), await freePort()];
  const settings = ["--jinja", "--temp", "0", "--ctx-size", "8192", "--parallel", "1", "--no-warmup"];
  const threads = env.LIVE_THREADS ? ["--threads", env.LIVE_THREADS] : [];
  const server = spawn(program, [...model, ...settings, ...threads, "--host", "127.0.0.1", "--port", `${port}`], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  server.stderr.on("data", (piece) => (log = (log + piece).slice(-4000)));
  await once(server, "spawn");
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(`${url}/health`).catch(() => {}))?.ok) {
    if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server stopped:\n${log}`);
    await sleep(200);
  }
  return { url, stop: () => server.kill("SIGKILL") };
}
