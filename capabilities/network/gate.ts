// Decides each connection out of one sandbox's network, asking at most once per host and command.
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { Passage } from "../../sandbox/network/proxy.ts";
import { authorityOf, type Destination } from "../../sandbox/network/upstream.ts";
import type { Call, Lease } from "../host.ts";
import { type Action, deny } from "../operation.ts";
import {
  configuredHosts,
  connecting,
  type HostFacts,
  hostRules,
  isListed,
  keyOf,
  nameOf,
  resolveAllowed,
  standingRules,
} from "./hosts.ts";

/** Past this many, a command's new hosts are refused unasked, so that it cannot bury the person in questions. */
const MAX_REFUSED = 20;
const MAX_NOTES = 5;

/** A server reaches the hosts of its approved profile. One that may ask for others has answers of its own. */
const serving = (asker?: string): Action<HostFacts> => ({
  ...connecting,
  capability: "servers",
  rules(facts) {
    if (facts.isGranted || facts.privateAddresses) return hostRules(facts);
    const remedy = `${nameOf(facts)} is not among this server's hosts. Add it to the server's settings.`;
    if (!asker) return [deny("profile-hosts", remedy)];
    const own = { standing: undefined, pin: `server:${asker}:${keyOf(facts)}` };
    return hostRules(facts).map((verdict) => ({ ...verdict, ...own }));
  },
});

/** A running command. Connections cannot be traced to one, so the newest answers for them all. */
export class Turn {
  readonly answers = new Map<string, Promise<Passage>>();
  /** The keys that the person allowed for this command alone. */
  readonly once = new Set<string>();
  asking = 0;
  unsettled = 0;

  constructor(
    readonly lease: Lease,
    readonly command?: string,
  ) {}
}

export class Gate {
  private turns: Turn[] = [];
  /** Answers for what an ended command left running, until the next one begins. */
  private afterwards?: Turn;
  /** Allowed once, ahead of the command that will use them. */
  private readonly promised = new Set<string>();
  private readonly notes = new Set<string>();

  constructor(
    private readonly profileHosts?: readonly string[],
    private readonly asker?: string,
  ) {}

  get isAsking(): boolean {
    return this.turns.some(({ asking }) => asking > 0);
  }

  begin(call: Call, command?: string): Turn {
    const turn = new Turn(call.lease(), command);
    this.turns.push(turn);
    this.replaceAfterwards(undefined);
    return turn;
  }

  end(turn: Turn): void {
    if (!this.turns.includes(turn)) return;
    this.turns = this.turns.filter((other) => other !== turn);
    if (this.turns.length === 0 && !turn.lease.signal.aborted) this.replaceAfterwards(new Turn(turn.lease.lease()));
    turn.lease.end();
  }

  close(): void {
    for (const { lease } of this.turns.splice(0)) lease.end();
    this.replaceAfterwards(undefined);
  }

  /** Asks ahead of any connection. */
  async allow(call: Call, to: Destination): Promise<void> {
    const authorize = async (given: HostFacts) => {
      const facts = { ...given, isGranted: given.isGranted || this.promised.has(keyOf(given)) };
      await call.authorize("network.connect", connecting, facts);
      if (!given.isGranted && !standingRules(call.session).includes(keyOf(facts))) this.promised.add(keyOf(facts));
    };
    const target = { ...to, isSecure: to.port === 443 };
    await authorize({ ...target, isGranted: isListed(configuredHosts(call.host), to) });
    await resolveAllowed(call.host, target, authorize);
    for (const turn of this.current()) turn.answers.delete(authorityOf(to));
  }

  async admit(to: Destination, isSecure: boolean): Promise<Passage> {
    const turn = this.current().at(-1);
    if (!turn || turn.lease.signal.aborted) throw new MwkError("denied", "No command is running.");
    const name = authorityOf(to);
    const earlier = turn.answers.get(name);
    const passage = await earlier;
    if (passage?.holds()) return passage;
    if (turn.answers.get(name) === earlier) {
      if (turn.unsettled >= MAX_REFUSED && !this.isCovered(turn.lease, to, keyOf(to))) {
        this.note(`More than ${MAX_REFUSED} hosts were asked for at once. The rest were refused.`);
        throw new MwkError("denied", "Too many hosts.");
      }
      turn.answers.set(name, this.decide(turn, to, isSecure));
    }
    return turn.answers.get(name) as Promise<Passage>;
  }

  note(text: string): void {
    if (this.notes.size < MAX_NOTES) this.notes.add(text);
  }

  takeNotes(): string[] {
    const notes = [...this.notes];
    this.notes.clear();
    return notes;
  }

  private current(): Turn[] {
    return this.afterwards ? [this.afterwards] : this.turns;
  }

  private replaceAfterwards(turn: Turn | undefined): void {
    this.afterwards?.lease.end();
    this.afterwards = turn;
  }

  private isHeld(key: string): boolean {
    return this.current().some(({ once }) => once.has(key));
  }

  private isCovered({ host, session }: Call, to: Destination, key: string): boolean {
    const isPrivate = key.startsWith("private:");
    const list = (!isPrivate && this.profileHosts) || configuredHosts(host);
    return isListed(list, to, { exactly: isPrivate }) || this.isHeld(key) || standingRules(session).includes(key);
  }

  private async decide(turn: Turn, to: Destination, isSecure: boolean): Promise<Passage> {
    const { lease, command } = turn;
    const action = this.profileHosts ? serving(this.asker) : connecting;
    const keys: string[] = [];
    const authorize = async (given: HostFacts) => {
      const key = keyOf(given);
      keys.push(key);
      if (this.promised.delete(key)) turn.once.add(key);
      const facts = { ...given, isGranted: given.isGranted || this.isHeld(key) };
      await lease.authorize("network.connect", action, facts, command ? { kind: "command", text: command } : undefined);
      if (!this.isCovered(lease, to, key)) turn.once.add(key);
    };
    turn.asking++;
    turn.unsettled++;
    try {
      const isGranted = isListed(this.profileHosts ?? configuredHosts(lease.host), to);
      await authorize({ ...to, isSecure, isGranted });
      const addresses = await resolveAllowed(lease.host, { ...to, isSecure }, authorize);
      turn.unsettled--;
      const mayConnect = () => this.profileHosts !== undefined || lease.scopes("network") !== undefined;
      return { addresses, holds: () => mayConnect() && keys.every((key) => this.isCovered(lease, to, key)) };
    } catch (error) {
      const { code, message } = toFailure(error);
      if (code === "denied" || code === "consent")
        this.note(
          `The sandbox blocked a connection to ${nameOf(to)}. ${message} ${this.profileHosts ? "" : HOW_TO_ASK}`.trim(),
        );
      else {
        // A failed look-up is no answer.
        turn.answers.delete(authorityOf(to));
        turn.unsettled--;
      }
      throw error;
    } finally {
      turn.asking--;
    }
  }
}

const HOW_TO_ASK = "Do not look for another way out. If it is needed, say why, and ask with request_access {host}.";
