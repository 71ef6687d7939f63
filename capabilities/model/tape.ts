// Records the model's replies, or answers from a recording with no provider involved.
import { closeSync, constants, fstatSync, ftruncateSync, openSync, readFileSync, writeFileSync } from "node:fs";
import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { ConversationDelta, Message, ModelReply } from "../contract.ts";
import type { Call, Host } from "../host.ts";
import { parseJsonFile, requireFormat } from "../validate.ts";
import { replySchema } from "./schemas.ts";

const HEADER = { format: 1, recording: "mwk" };
const { O_APPEND, O_CREAT, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_RDWR } = constants;

const takeSchema = z.object({
  key: z.string(),
  model: z.string(),
  /** The flow's node that asked. */
  node: z.optional(z.string()),
  reply: replySchema,
  usd: z.nullable(z.number()),
  ms: z.number(),
});
type Take = z.infer<typeof takeSchema>;

export interface TapeFiles {
  record?: string;
  replay?: string;
  /** Which nodes' replies stay in the file that is recorded to: by default, none. */
  keep?(node: string): boolean;
}

/** Tool results are left out: they hold times and paths that differ from run to run. */
const gistOf = ({ role, content }: Message): string =>
  role === "user" ? sha256(JSON.stringify(content)) : role === "assistant" ? "." : "";

const nodeOf = ({ context }: Call) => context.step?.replace(/^[^/]*\//, "");

function open(path: string, flags: number): { fd: number; takes: Take[] } {
  let fd: number;
  try {
    fd = openSync(path, flags | O_NONBLOCK, 0o600);
  } catch (error) {
    throw new MwkError("config", `Cannot open the recording ${path} (${toFailure(error).message}). Check its path.`);
  }
  try {
    const text = fstatSync(fd).isFile() ? new TextDecoder().decode(readFileSync(fd)) : "not a file";
    // What follows the last newline is whole only if an editor saved it so: a crash can leave half a line.
    const [header = "", ...lines] = text.replace(/\n\{"key"[^\n]*(?<!"ms":\d+\})$/, "").split("\n");
    if (text.trim() && !/^\{"format":\d+,"recording":"mwk"\}$/.test(header.trim()))
      throw new MwkError("config", `${path} is not a recording. Name another file, and make one with --record.`);
    if (text.trim()) requireFormat(JSON.parse(header), path);
    const parse = (line: string, at: number) =>
      line.trim() ? parseJsonFile(takeSchema, line, `${path}:${at + 2}`) : [];
    return { fd, takes: lines.flatMap(parse) };
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

class Tape {
  firstModel?: string;
  /** By node, what its replayed calls cost and took when they were recorded. */
  readonly replayed = new Map<string | undefined, { usd: number | null; ms: number }>();
  private readonly gists = new Map<string, { prefix: string; messages: string[] }>();
  private playing?: { path: string; byKey: Map<string, Take[]> };
  private recording?: number;

  get isPlaying(): boolean {
    return this.playing !== undefined;
  }

  get isActive(): boolean {
    return this.isPlaying || this.recording !== undefined;
  }

  load({ record, replay, keep }: TapeFiles): this {
    if (record && replay) throw new MwkError("config", "Use --record or --replay, not both.");
    if (replay) {
      const { fd, takes } = open(replay, O_RDONLY);
      closeSync(fd);
      const byKey = new Map<string, Take[]>();
      for (const take of takes) byKey.get(take.key)?.push(take) ?? byKey.set(take.key, [take]);
      this.playing = { path: replay, byKey };
      this.firstModel = takes[0]?.model;
    } else if (record) {
      const { fd, takes } = open(record, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW);
      const kept = takes.filter(({ node }) => node !== undefined && keep?.(node));
      ftruncateSync(fd);
      writeFileSync(fd, [HEADER, ...kept].map((line) => `${JSON.stringify(line)}\n`).join(""));
      this.recording = fd;
    }
    return this;
  }

  /** Names a request by what was asked of which model, and how far the conversation has come. */
  keyOf(call: Call, model: string, { conversation, keep, append, prefix }: ConversationDelta): string | undefined {
    if (!this.isActive) return undefined;
    const gist = this.gists.get(conversation) ?? { prefix: "", messages: [] };
    this.gists.set(conversation, gist);
    // The agent's own prompt holds the project's path.
    if (prefix && !call.plugin.manifest.agent) gist.prefix = sha256(JSON.stringify(prefix));
    gist.messages = gist.messages.slice(0, keep).concat(append.map(gistOf));
    return sha256(JSON.stringify([model, nodeOf(call), gist.prefix, gist.messages.join("")]));
  }

  play(call: Call, key: string, model: string): ModelReply {
    const take = this.playing?.byKey.get(key)?.shift();
    if (!take) {
      const cause = "The model, a prompt or an input differs from the recorded run. Record it again.";
      throw new MwkError("config", `${this.playing?.path} has no reply from ${model} to this request. ${cause}`);
    }
    const { usd, ms } = this.replayed.get(take.node) ?? { usd: 0, ms: 0 };
    this.replayed.set(take.node, { usd: usd === null || take.usd === null ? null : usd + take.usd, ms: ms + take.ms });
    call.record("replay", { model, key });
    return take.reply;
  }

  save(call: Call, { key, model, reply, usd, ms }: Take): void {
    if (this.recording === undefined) return;
    // A signature is for the provider alone, and redaction would break it.
    const content = reply.content.map(({ signed: _, ...part }) => part);
    const take = { key, model, node: nodeOf(call), reply: call.host.redacted({ ...reply, content }), usd, ms };
    writeFileSync(this.recording, `${JSON.stringify(take)}\n`);
  }

  dispose(): void {
    if (this.recording !== undefined) closeSync(this.recording);
    this.recording = undefined;
  }
}

const createTape = () => new Tape();
export const tapeOf = (host: Host): Tape => host.resources.use(createTape);
