// A network namespace with only a loopback device. This process keeps it alive by holding it open, and owns sockets
// inside it, so no process has to stay there.
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Server, Socket } from "node:net";
import { MwkError } from "../errors.ts";

/** A browser opens connections in bursts, so the helper lingers after making one. */
const LINGER_MS = 5000;

interface Order {
  id: number;
  port: number;
  listen: boolean;
}

/**
 * Runs as `node -e` inside the namespace, so it can use nothing from this module. A socket belongs for life to the
 * namespace that it was made in, whichever process it is handed to.
 */
function handOutSockets(): void {
  const net = process.getBuiltinModule("node:net");
  process.on("disconnect", () => process.exit());
  process.on("message", ({ id, port, listen }: Order) => {
    const loopback = [4, 6].map((family) => ({ family, address: family === 4 ? "127.0.0.1" : "::1" }));
    const made = listen
      ? net.createServer().listen(port, "127.0.0.1")
      : net
          .connect({
            port,
            autoSelectFamily: true,
            lookup(_name, _options, done) {
              process.nextTick(done, null, loopback);
            },
          })
          .pause();
    made.on("error", (error: NodeJS.ErrnoException) => process.send?.({ id, code: error.code }));
    made.on(listen ? "listening" : "connect", () =>
      process.send?.({ id }, made, undefined, () => made instanceof net.Server && made.close()),
    );
  });
}

export class Namespace {
  /** Joins the namespace and runs the rest of its arguments. */
  readonly enter: string[];
  private helper?: ChildProcess;
  private readonly orders = new Map<number, (made: Server | Socket | undefined, code?: string) => void>();
  private nextId = 0;
  private idle?: NodeJS.Timeout;
  private lingers = false;
  private isClosed = false;

  private constructor(
    nsenter: string,
    private readonly fds: number[],
  ) {
    const [user, net] = fds.map((fd) => `/proc/${process.pid}/fd/${fd}`);
    this.enter = [nsenter, `--user=${user}`, `--net=${net}`, "--preserve-credentials", "--"];
  }

  static open(bwrap: string, nsenter: string): Promise<Namespace> {
    // Given --dev, bubblewrap would nest a second user namespace, which has no right to join the network.
    const options = ["--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"];
    const holder = spawn(bwrap, [...options, "/bin/sh", "-c", "echo $$; read line"], {
      env: {},
      cwd: "/",
      detached: true,
    });
    return new Promise((resolve, reject) => {
      let said = "";
      holder.stderr.on("data", (chunk) => (said += chunk));
      holder.on("error", reject).on("close", () => reject(new Error(said.trim() || "bubblewrap ended early")));
      holder.stdout.once("data", (pid) => {
        try {
          const fds = ["user", "net"].map((kind) => openSync(`/proc/${Number(String(pid))}/ns/${kind}`, "r"));
          resolve(new Namespace(nsenter, fds));
        } catch (error) {
          reject(error);
        }
        holder.stdin.destroy();
      });
    });
  }

  /** A server on the namespace's 127.0.0.1. */
  listen(port: number): Promise<Server> {
    return this.order(port, true) as Promise<Server>;
  }

  /** A connection to a server inside. */
  connect(port: number): Promise<Socket> {
    this.lingers = true;
    return this.order(port, false) as Promise<Socket>;
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.idle);
    this.helper?.kill("SIGKILL");
    for (const fd of this.fds.splice(0)) closeSync(fd);
  }

  private order(port: number, listen: boolean): Promise<Server | Socket> {
    if (this.isClosed) return Promise.reject(new MwkError("cancelled", "The sandbox's network has closed."));
    clearTimeout(this.idle);
    const id = this.nextId++;
    this.helper ??= this.startHelper();
    this.helper.send({ id, port, listen } satisfies Order);
    return new Promise((resolve, reject) => {
      this.orders.set(id, (made, code) => {
        this.orders.delete(id);
        if (this.orders.size === 0) this.idle = setTimeout(() => this.dismiss(), this.lingers ? LINGER_MS : 0).unref();
        if (made) return resolve(made);
        const attempt = listen ? "listen on" : "connect to";
        reject(new MwkError("failed", `Cannot ${attempt} port ${port} inside the sandbox (${code}).`));
      });
    });
  }

  private startHelper(): ChildProcess {
    const [nsenter = "", ...args] = this.enter;
    const helper = spawn(nsenter, [...args, process.execPath, "-e", `(${handOutSockets})()`], {
      env: {},
      cwd: "/",
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    const fail = () => {
      if (this.helper !== helper) return;
      this.helper = undefined;
      for (const settle of this.orders.values()) settle(undefined, "its helper ended");
    };
    return helper
      .on("message", ({ id, code }: { id: number; code?: string }, made) =>
        this.orders.get(id)?.(made as Server | Socket | undefined, code),
      )
      .on("error", fail)
      .on("exit", fail);
  }

  private dismiss(): void {
    this.helper?.kill("SIGKILL");
    this.helper = undefined;
  }
}
