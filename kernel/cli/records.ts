// Reads the journal. The audit trail, the spend ledger and lineage are all views of it.
import { closeSync, existsSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import type { Usage } from "../../capabilities/contract.ts";
import { tokensOf } from "../../capabilities/model/billing.ts";
import { requireFormat } from "../../capabilities/validate.ts";
import { readText } from "../../sandbox/disk.ts";
import { journalFolders, linkHash } from "../journal.ts";

/** A record's own fields depend on its `type`. `project` comes from the start of its chain. */
export interface JournalRecord {
  at: string;
  type: string;
  project: string;
  session?: string;
  plugin?: string;
  agent?: string;
  toolCall?: string;
  action?: string;
  summary?: string;
  allowed?: boolean;
  by?: string;
  rule?: string;
  approval?: string;
  reach?: string;
  message?: string;
  mode?: string;
  model?: string;
  usage?: Usage;
  /** Null when the cost is unknown. */
  usd?: number | null;
  [field: string]: unknown;
}

const LINK = /^\{"hash":"([0-9a-f]{64})",/;
const list = (folder: string) => (existsSync(folder) ? readdirSync(folder).sort() : []);

/** Whole lines, a piece at a time. What a crash left after the last newline is not one. */
function* linesOf(path: string): Generator<string> {
  const [fd, buffer, decoder] = [openSync(path, "r"), Buffer.allocUnsafe(2 ** 18), new StringDecoder()];
  try {
    let rest = "";
    for (let length = readSync(fd, buffer); length > 0; length = readSync(fd, buffer)) {
      const lines = (rest + decoder.write(buffer.subarray(0, length))).split("\n");
      rest = lines.pop() ?? "";
      yield* lines;
    }
  } finally {
    closeSync(fd);
  }
}

export interface RecordFilter {
  project?: string;
  /** Only lines that hold this text are parsed, which is most of the work. */
  containing?: string;
  newestChainFirst?: boolean;
  onDamage?(where: string): void;
}

/** The records of each chain in turn. */
export function* chainsOf(home: string, filter: RecordFilter = {}): Generator<Iterable<JournalRecord>> {
  const { chains } = journalFolders(home);
  const names = list(chains);
  for (const name of filter.newestChainFirst ? names.reverse() : names) yield recordsIn(join(chains, name), filter);
}

export function* recordsOf(home: string, filter?: RecordFilter): Generator<JournalRecord> {
  for (const chain of chainsOf(home, filter)) yield* chain;
}

function* recordsIn(path: string, { project: wanted, containing = "", onDamage }: RecordFilter) {
  let [project, number] = ["", 0];
  for (const line of linesOf(path)) {
    if (++number > 1 && !line.includes(containing)) continue;
    let record: JournalRecord;
    try {
      record = Object(JSON.parse(line));
    } catch {
      onDamage?.(`${path} line ${number}`);
      continue;
    }
    if (record.type === "start") {
      requireFormat(record, path);
      project = record.project;
      if (wanted !== undefined && project !== wanted) return;
    } else yield Object.assign(record, { project });
  }
}

/** What the model calls among `records` took from a budget. */
export function spentIn(records: JournalRecord[]) {
  const calls = records.filter(({ type }) => type === "spend");
  return {
    usd: calls.reduce((sum, { usd }) => sum + (usd ?? 0), 0),
    tokens: calls.reduce((sum, { usage }) => sum + (usage ? tokensOf(usage) : 0), 0),
    steps: calls.length,
  };
}

/** Every change, removal or truncation that the chains and their heads show. */
export function verifyJournal(home: string): { records: number; chains: number; problems: string[] } {
  const { chains, heads } = journalFolders(home);
  const names = new Set([...list(chains).map((name) => name.replace(/\.jsonl$/, "")), ...list(heads)]);
  const result = { records: 0, chains: names.size, problems: [] as string[] };
  for (const name of names) {
    const path = join(chains, `${name}.jsonl`);
    // The head is read first: a running mwk may add records meanwhile, and a chain may be ahead of its head.
    const head = readText(join(heads, name));
    const [count = "0", last] = head ? head.trim().split(" ") : [];
    let [previous, number] = [name, 0];
    let problem = head === undefined ? "has no head: it was removed, or the chain was added" : undefined;
    if (!/^\d+$/.test(count)) problem = "has a damaged head";
    if (!existsSync(path)) problem = Number(count) > 0 ? `was removed, with its ${count} records` : problem;
    else if (!problem)
      for (const line of linesOf(path)) {
        const link = LINK.exec(line);
        previous = linkHash(previous, line.slice(link?.[0].length));
        if (link?.[1] !== previous || (++number === Number(count) && previous !== last)) {
          problem = `breaks at line ${number + Number(link?.[1] !== previous)}: a record there was changed, added or removed`;
          break;
        }
      }
    if (!problem && number < Number(count)) problem = `was cut short: it has ${number} of its ${count} records`;
    if (problem) result.problems.push(`${path} ${problem}.`);
    result.records += number;
  }
  return result;
}
