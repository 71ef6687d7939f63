// A saved conversation: a header line, then one line of JSON for each entry.
import {
  closeSync,
  existsSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { isLocked, tryLock } from "../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { Entry, SessionSummary } from "../contract.ts";
import type { Project, Session } from "../host.ts";
import { messageSchema } from "../model/schemas.ts";
import { requireFormat } from "../validate.ts";

const TITLE_CHARACTERS = 100;

export const entrySchema: z.ZodMiniType<Entry> = z.discriminatedUnion("type", [
  z.object({ type: z.literal("message"), message: messageSchema, origin: z.optional(z.string()) }),
  z.object({ type: z.literal("summary"), upTo: z.int(), summary: z.string() }),
  z.object({ type: z.literal("trim"), upTo: z.int(), what: z.enum(["output", "images", "signed"]) }),
  z.object({ type: z.literal("tools"), names: z.array(z.string()) }),
]);

const folderOf = (project: Project) => join(project.state, "sessions");
export const sessionFile = (project: Project, id: string): string => join(folderOf(project), `${id}.jsonl`);

function parseLine(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Every whole entry, the numbers of damaged lines, and the length without a torn last line. */
export function readLog(path: string): { entries: Entry[]; damaged: number[]; length: number } {
  const bytes = readFileSync(path);
  const length = bytes.lastIndexOf("\n") + 1;
  const [header, ...lines] = bytes.toString("utf8", 0, length).split("\n").slice(0, -1);
  requireFormat(parseLine(header ?? ""), path);
  const parsed = lines.map((line) => entrySchema.safeParse(parseLine(line)).data);
  const damaged = parsed.flatMap((entry, index) => (entry || !lines[index]?.trim() ? [] : index + 2));
  return { entries: parsed.filter((entry) => entry !== undefined), damaged, length };
}

/** The conversation that one process has open. Nothing is created before its first entry. */
export class ConversationLog {
  private fd?: number;
  private unlock?: () => void;
  private length = 0;

  constructor(
    private readonly path: string,
    private readonly warn: (text: string) => void,
  ) {}

  /** Takes the file for this process, and drops a last line that a crash tore. */
  load(): Entry[] {
    if (!existsSync(this.path)) return [];
    const isFirst = !this.unlock;
    this.lock();
    const { entries, damaged, length } = readLog(this.path);
    truncateSync(this.path, length);
    if (damaged.length > 0 && isFirst)
      this.warn(`${this.path} is damaged at line ${damaged.slice(0, 10).join(", ")}. The rest has been loaded.`);
    return entries;
  }

  append(entries: Entry[]): void {
    if (entries.length === 0) return;
    try {
      if (this.fd === undefined) {
        this.lock();
        this.fd = openSync(this.path, "a", 0o600);
        this.length = fstatSync(this.fd).size;
      }
      const header = this.length === 0 ? [{ format: 1, title: titleOf(entries) }] : [];
      const bytes = Buffer.from([...header, ...entries].map((line) => `${JSON.stringify(line)}\n`).join(""));
      writeFileSync(this.fd, bytes);
      this.length += bytes.length;
    } catch (error) {
      if (error instanceof MwkError) throw error;
      if (this.fd !== undefined) ftruncateSync(this.fd, this.length);
      const remedy = "Free some space or set MWK_HOME to a writable folder.";
      throw new MwkError("failed", `The session cannot be saved (${toFailure(error).message}). ${remedy}`);
    }
  }

  dispose(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.unlock?.();
    [this.fd, this.unlock] = [undefined, undefined];
  }

  private lock(): void {
    this.unlock ??= tryLock(this.path);
    if (!this.unlock)
      throw new MwkError("config", "That session is open in another mwk. Close it there, or fork it with --fork.");
  }
}

function titleOf(entries: Entry[]): string {
  const parts = entries.flatMap((entry) => (entry.type === "message" ? [...entry.message.content] : []));
  const text = parts.find((part) => part.type === "text")?.text ?? "";
  return text.trim().slice(0, TITLE_CHARACTERS).replace(/\s+/g, " ").toWellFormed();
}

function createLogs({ host, id }: Session) {
  const logs = new Map<string | undefined, ConversationLog>();
  return { logs, file: sessionFile(host.project, id), dispose: () => logs.forEach((log) => void log.dispose()) };
}

/** The session's own conversation, or one of its sub-agents'. */
export function logOf(session: Session, agent?: string): ConversationLog {
  const { logs, file } = session.resources.use(createLogs);
  const path = agent ? join(file.replace(/\.jsonl$/, ""), `${agent}.jsonl`) : file;
  const log =
    logs.get(agent) ?? new ConversationLog(path, (text) => session.publish({ type: "notice", level: "warning", text }));
  logs.set(agent, log);
  return log;
}

/** Newest first. */
export function savedSessions(project: Project): { id: string; path: string; updatedAt: string }[] {
  const names = existsSync(folderOf(project)) ? readdirSync(folderOf(project)) : [];
  return names
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => ({ id: name.slice(0, -".jsonl".length), path: join(folderOf(project), name) }))
    .map((file) => ({ ...file, time: statSync(file.path).mtimeMs }))
    .sort((a, b) => b.time - a.time)
    .map(({ time, ...file }) => ({ ...file, updatedAt: new Date(time).toISOString() }));
}

export function summarise({ id, path, updatedAt }: ReturnType<typeof savedSessions>[number]): SessionSummary {
  const [fd, start] = [openSync(path, "r"), Buffer.alloc(1024)];
  const [header = ""] = start.toString("utf8", 0, readSync(fd, start)).split("\n");
  closeSync(fd);
  const { title } = Object(parseLine(header)) as { title?: unknown };
  return { id, updatedAt, title: typeof title === "string" ? title : "", inUse: isLocked(path) };
}

/** The saved session that `id` names or starts. */
export function findSession(project: Project, id: string): string {
  const ids = savedSessions(project).map((saved) => saved.id);
  const matches = ids.includes(id) ? [id] : ids.filter((one) => one.startsWith(id));
  if (matches.length === 1) return matches[0] as string;
  const problem = matches.length > 0 ? "Several sessions start with" : "This project has no session";
  throw new MwkError("config", `${problem} "${id}". "mwk sessions" lists them.`);
}
