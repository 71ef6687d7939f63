// Every definition in the project, and which files mention which names.
import type { Definition } from "./outline.ts";

/** Kept as a few strings and arrays for each file: objects for each symbol would take several times the memory. */
interface Entry {
  isTest: boolean;
  /** The definitions, as JSON. */
  packed: string;
  defines: Uint32Array;
  /** 1 for each definition that nothing encloses. */
  isTop: Uint8Array;
  mentions: Uint32Array;
}

export type Found = Definition & { path: string };

const WORD = /[\p{L}_$][\p{L}\p{N}_$]{2,}/gu;
const TEST_PATH = /(?:^|[/_.-])(?:tests?|specs?|fixtures?|examples?|vendor)[/_.-]/i;
const SHOWN_PER_FILE = 8;

/** A slice of a string keeps the whole of its source alive. */
const unshared = (text: string): string => Buffer.from(text).toString();

export class Symbols {
  private readonly entries = new Map<string, Entry>();
  /** By name in lower case, the files that define it. */
  private readonly homes = new Map<string, Set<string>>();
  private readonly ids = new Map<string, number>();
  /** By id: how many files mention the word, how often it is defined, and whether it could be mere English. */
  private readonly mentioned: number[] = [];
  private readonly defined: number[] = [];
  private readonly isPlain: boolean[] = [];

  private idOf = (word: string): number => {
    let id = this.ids.get(word);
    if (id === undefined) {
      id = this.ids.size;
      this.ids.set(unshared(word), id);
      this.mentioned.push(0);
      this.defined.push(0);
      this.isPlain.push(/^[a-z]*$/.test(word));
    }
    return id;
  };

  private count({ mentions, defines }: Entry, by: number): void {
    for (const id of mentions) this.mentioned[id] = (this.mentioned[id] ?? 0) + by;
    for (const id of defines) this.defined[id] = (this.defined[id] ?? 0) + by;
  }

  remove(path: string): void {
    const old = this.entries.get(path);
    if (!old) return;
    this.count(old, -1);
    this.entries.delete(path);
    for (const name of unpack(old).map((definition) => definition.name.toLowerCase())) {
      const homes = this.homes.get(name);
      if (homes?.delete(path) && homes.size === 0) this.homes.delete(name);
    }
  }

  set(path: string, text: string, definitions: Definition[]): void {
    this.remove(path);
    const entry = {
      isTest: TEST_PATH.test(path),
      packed: JSON.stringify(definitions.map((one) => [one.name, one.header, one.line, one.endLine, one.depth])),
      defines: Uint32Array.from(definitions, ({ name }) => this.idOf(name)),
      isTop: Uint8Array.from(definitions, ({ depth }) => (depth ? 0 : 1)),
      mentions: Uint32Array.from(new Set(text.match(WORD)), this.idOf),
    };
    this.entries.set(path, entry);
    this.count(entry, 1);
    for (const name of definitions.map((definition) => definition.name.toLowerCase()))
      if (!this.homes.get(name)?.add(path)) this.homes.set(unshared(name), new Set([path]));
  }

  /** Whole names first, then those that start with `query`, then those that hold it. Case is ignored. */
  find(query: string, limit: number): Found[] {
    const wanted = query.toLowerCase();
    const tiers: string[][] = [[wanted], [], []];
    for (const name of this.homes.keys()) {
      const at = name.indexOf(wanted);
      const tier = at < 0 || name === wanted ? undefined : tiers[at ? 2 : 1];
      if (tier && tier.length < limit) tier.push(name);
    }
    const rank = ({ path, name }: Found) => (this.entries.get(path)?.isTest ? 2 : 0) + (name === query ? 0 : 1);
    const found: Found[] = [];
    for (const names of tiers) {
      const hits: Found[] = [];
      for (const name of names)
        for (const path of this.homes.get(name) ?? []) {
          const entry = this.entries.get(path);
          if (!entry || found.length + hits.length >= limit) break;
          for (const one of unpack(entry)) if (one.name.toLowerCase() === name) hits.push({ ...one, path });
        }
      hits.sort((a, b) => rank(a) - rank(b) || (a.path < b.path ? -1 : a.path > b.path ? 1 : a.line - b.line));
      found.push(...hits.slice(0, limit - found.length));
    }
    return found;
  }

  /** The files whose definitions the rest of the project mentions most, each with the chief of those. */
  ranked(include: (path: string) => boolean, limit: number): { path: string; definitions: Definition[] }[] {
    const weight = ({ defines, isTop }: Entry, at: number) => {
      const id = defines[at] ?? 0;
      const defined = this.defined[id] ?? 1;
      // A mention of a name that is defined in many places, or is an everyday word, is weak evidence.
      const users = Math.max(0, (this.mentioned[id] ?? 0) - defined) / defined;
      return Math.sqrt(users) * (this.isPlain[id] ? 0.15 : 1) * (isTop[at] ? 1 : 0.2);
    };
    const scored: { path: string; entry: Entry; score: number }[] = [];
    for (const [path, entry] of this.entries) {
      if (!entry.defines.length || !include(path)) continue;
      let sum = 0;
      for (let at = 0; at < entry.defines.length; at++) sum += weight(entry, at);
      scored.push({ path, entry, score: (sum / entry.defines.length ** 0.25) * (entry.isTest ? 0.1 : 1) });
    }
    const floor = Float64Array.from(scored, ({ score }) => score).sort()[scored.length - limit] ?? 0;
    const best = [...scored.filter(({ score }) => score > floor), ...scored.filter(({ score }) => score === floor)];
    return best
      .slice(0, limit)
      .sort((a, b) => b.score - a.score || (a.path < b.path ? -1 : 1))
      .map(({ path, entry }) => ({
        path,
        definitions: unpack(entry)
          .map((definition, at) => ({ ...definition, weight: weight(entry, at) }))
          .sort((a, b) => b.weight - a.weight)
          .slice(0, SHOWN_PER_FILE)
          .sort((a, b) => a.line - b.line),
      }));
  }
}

function unpack({ packed }: Entry): Definition[] {
  const rows: [string, string, number, number, number][] = JSON.parse(packed);
  return rows.map(([name, header, line, endLine, depth]) => ({ name, header, line, endLine, depth }));
}
