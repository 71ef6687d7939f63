// The network of a shell session or of one server: a namespace that outlives any one sandbox, and its ways in and out.
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { isLocalhost, listeningPorts } from "../../sandbox/network/addresses.ts";
import { Namespace } from "../../sandbox/network/namespace.ts";
import { Relay, splice } from "../../sandbox/network/proxy.ts";
import type { Destination } from "../../sandbox/network/upstream.ts";
import { PROXY_PORT, proxyVariables, trustVariables } from "../../sandbox/network/variables.ts";
import { staysOffline } from "../../sandbox/syntax/offline.ts";
import type { Call, Host, Lease, Session } from "../host.ts";
import { sandboxOf } from "../sandbox.ts";
import { Gate } from "./gate.ts";
import { outsideOf, parseEntry } from "./hosts.ts";
import { grantedPorts, hintsFor, mirrorPorts } from "./local-ports.ts";
import { Registries } from "./registries.ts";

const BUNDLE = "/etc/ssl/mwk-bundle.pem";

/** What a sandbox needs in order to join. */
export interface Entrance {
  /** Goes before bubblewrap, which must then not unshare the network. */
  prefix: string[];
  env: Record<string, string>;
  /** To mount read-only: by path in the sandbox, the file on the host. */
  files: Record<string, string>;
}

/** One command's use of the network. */
export interface Visit {
  /** Whether the person is being asked about a host. */
  readonly isAsking: boolean;
  /** What was blocked since the last time, and how to ask for it. */
  notes(output: string): string[];
  end(): void;
}

export class SandboxNetwork {
  private readonly gate: Gate;
  private readonly registries?: Registries;
  private opened?: Promise<Entrance | undefined>;
  private namespace?: Namespace;
  private problem = "it has closed";
  private relay?: Relay;
  private mirrors?: number[];
  /** By port, the servers that this process runs inside the namespace. */
  private readonly inside = new Map<number, Promise<Server>>();
  /** By port inside, the server on the host that leads to it. */
  private readonly published = new Map<number, { lease: Lease; port: number }>();
  private isClosed = false;

  /** With `hosts`, it reaches those, and asks for others only in the name of an `asker`. Without, it always asks. */
  constructor(
    private readonly host: Host,
    private readonly hosts?: readonly string[],
    asker?: string,
  ) {
    this.gate = new Gate(hosts, asker);
    if (!hosts) this.registries = new Registries(host);
  }

  /** Undefined where no namespace can be kept. The sandbox then gets an empty network of its own. */
  entrance(): Promise<Entrance | undefined> {
    this.opened ??= this.open().catch((error) => {
      this.problem = toFailure(error).message;
      return undefined;
    });
    return this.opened;
  }

  /** Call it just before a command starts. The proxy starts with the first command that might use it. */
  async begin(call: Call, command?: string): Promise<Visit> {
    const { gate, host } = this;
    if (command !== undefined && staysOffline(command))
      return { isAsking: false, notes: () => gate.takeNotes().map((note) => host.redactor.text(note)), end() {} };
    let problem: string | undefined;
    try {
      const ports = [PROXY_PORT, ...this.expectedPorts(call.session)];
      const [proxy, ...others] = ports.map((port) => this.listen(port));
      await Promise.all([proxy, ...others.map((one) => one.catch((error) => gate.note(error.message)))]);
    } catch (error) {
      problem = toFailure(error).message;
    }
    const turn = gate.begin(call, command);
    return {
      get isAsking() {
        return gate.isAsking;
      },
      notes: (output) => {
        const hints = hintsFor(output);
        const failed = problem && (hints.length || /refused|proxy|connect/i.test(output)) ? [problem] : hints;
        return [...gate.takeNotes(), ...failed].map((note) => host.redactor.text(note));
      },
      end: () => {
        gate.end(turn);
        this.relay?.sweep();
      },
    };
  }

  /** Asks the person for a host, or for a port of this machine, which then appears on the sandbox's localhost. */
  async allow(call: Call, to: Destination): Promise<void> {
    if (isLocalhost(to.host) && (to.port === PROXY_PORT || this.published.has(to.port)))
      throw new MwkError("invalid", `Port ${to.port} already belongs to the sandbox.`);
    await this.gate.allow(call, to);
    if (isLocalhost(to.host)) await this.listen(to.port);
  }

  /** Opens a port on the host's 127.0.0.1 that leads to `port` inside, until the lease ends. Returns its number. */
  async publish(call: Call, port: number): Promise<number> {
    const namespace = await this.ready();
    if (this.inside.has(port) || port === PROXY_PORT)
      throw new MwkError("invalid", `Port ${port} leads out of the sandbox. Start the server on another port.`);
    const earlier = this.published.get(port);
    if (earlier) return earlier.port;
    const sockets = new Set<Socket>();
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => sockets.delete(socket));
      namespace.connect(port).then(
        (inner) => splice(socket, inner),
        () => socket.destroy(),
      );
    }).unref();
    const listen = (number: number) => once(server.listen(number, "127.0.0.1"), "listening");
    // A port that is taken only on ::1 would still bind, and the browser's `localhost` would find the other server.
    await listen(listeningPorts().has(port) ? 0 : port).catch(() => listen(0));
    server.on("error", () => {});
    const entry = { lease: call.lease(), port: (server.address() as AddressInfo).port };
    const close = () => {
      this.published.delete(port);
      server.close();
      for (const socket of sockets) socket.destroy();
    };
    this.published.set(port, entry);
    entry.lease.signal.addEventListener("abort", close);
    if (entry.lease.signal.aborted) close();
    return entry.port;
  }

  dispose(): void {
    this.isClosed = true;
    this.gate.close();
    this.relay?.close();
    for (const { lease } of this.published.values()) lease.end();
    for (const server of this.inside.values())
      server.then(
        (open) => open.close(),
        () => {},
      );
    this.registries?.close();
    this.namespace?.close();
  }

  private async open(): Promise<Entrance> {
    const sandbox = sandboxOf(this.host);
    const [bwrap, nsenter] = [sandbox.program("bwrap"), sandbox.program("nsenter")];
    if (!bwrap || !nsenter) throw new Error(bwrap ? "nsenter is missing. Install util-linux" : "there is no sandbox");
    this.namespace = await Namespace.open(bwrap, nsenter);
    const bundle = await this.registries?.prepare();
    if (this.isClosed) this.dispose();
    return {
      prefix: this.namespace.enter,
      env: { ...proxyVariables(), ...(bundle && trustVariables(BUNDLE)) },
      files: bundle ? { [BUNDLE]: bundle } : {},
    };
  }

  private async ready(): Promise<Namespace> {
    if ((await this.entrance()) && this.namespace) return this.namespace;
    throw new MwkError("failed", `Commands have no shared network and no way out, because ${this.problem}.`);
  }

  /** A port is taken inside only while the host serves it, so that a server in the sandbox can otherwise use it. */
  private expectedPorts(session: Session): number[] {
    if (this.hosts)
      return this.hosts
        .flatMap((entry) => parseEntry(entry) ?? [])
        .filter(({ host }) => isLocalhost(host))
        .map(({ port }) => port);
    this.mirrors ??= mirrorPorts(this.host);
    const ours = [...this.published.values()].map(({ port }) => port);
    const wanted = [...this.mirrors, ...grantedPorts(session)].filter(
      (port) => !this.inside.has(port) && !ours.includes(port),
    );
    const listening = wanted.length ? listeningPorts() : undefined;
    return wanted.filter((port) => listening?.has(port));
  }

  private listen(port: number): Promise<Server> {
    const earlier = this.inside.get(port);
    if (earlier) return earlier;
    const { gate, host, registries } = this;
    this.relay ??= new Relay({
      env: host.env,
      dial: outsideOf(host).dial,
      admit: (to, isSecure) => gate.admit(to, isSecure),
      certificate: (to) => registries?.certificate(to),
      credentials: (method, url) => registries?.credentials(method, url) ?? {},
      report: (problem) => gate.note(problem),
    });
    const { relay } = this;
    const serve = (socket: Socket) =>
      port === PROXY_PORT ? relay.accept(socket) : relay.forward(socket, { host: "localhost", port });
    const server = this.ready()
      .then((namespace) => namespace.listen(port))
      .then((made) =>
        made
          .unref()
          .on("connection", serve)
          .on("error", () => {}),
      );
    this.inside.set(port, server);
    server.catch(() => this.inside.delete(port));
    return server;
  }
}

const createShellNetwork = (session: Session) => new SandboxNetwork(session.host);

export const shellNetworkOf = (session: Session): SandboxNetwork => session.resources.use(createShellNetwork);
