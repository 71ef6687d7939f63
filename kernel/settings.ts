import { type FSWatcher, statSync, watch } from "node:fs";
import { join, resolve } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import * as z from "zod/mini";
import { type ProjectConfig, projectConfigSchema, type UserConfig, userConfigSchema } from "../capabilities/config.ts";
import type { Ban } from "../capabilities/contract.ts";
import type { Decisions, Project, Settings } from "../capabilities/host.ts";
import { BAN_KINDS } from "../capabilities/names.ts";
import { capabilitySchema, scopeSchema } from "../capabilities/scope.ts";
import { parseJsonFile } from "../capabilities/validate.ts";
import { makeFolder, readText, withLock, writeAtomic } from "../sandbox/disk.ts";
import { MwkError, toFailure } from "../sandbox/errors.ts";

/** How long what was read is believed, short of an effect or a change notice. */
const STALE_MS = 20;

import { isInside } from "../sandbox/paths.ts";
import { enclosingRoots, stateOf } from "./project.ts";

const rulesSchema = z.strictObject({ format: z.literal(1), rules: z.array(z.string()) });

const decisionsSchema = z.extend(rulesSchema, {
  bans: z.array(z.strictObject({ kind: z.enum(BAN_KINDS), value: z.string() })),
  grants: z.record(z.string(), z.partialRecord(capabilitySchema, z.union([z.literal(false), scopeSchema]))),
  off: z.optional(z.array(z.string())),
  model: z.optional(z.string()),
});

/** One file of policy. A broken one is an error, never an empty policy. */
class PolicyFile<T> {
  value: T;
  private stamp = "absent";

  constructor(
    readonly path: string,
    readonly schema: z.ZodMiniType<T>,
    private readonly empty: T,
  ) {
    this.value = empty;
    this.refresh();
  }

  /** Whether the file has changed. It throws once for each broken version, and keeps the last good value. */
  refresh(): boolean {
    const stat = statSync(this.path, { throwIfNoEntry: false });
    const stamp = stat ? `${stat.ino} ${stat.size} ${stat.ctimeMs}` : "absent";
    if (stamp === this.stamp) return false;
    this.stamp = stamp;
    if (stat && !stat.isFile()) throw new MwkError("config", `${this.path} is not a regular file. Remove it.`);
    this.value = this.read();
    return true;
  }

  update(change: (value: T) => void): void {
    withLock(this.path, () => {
      const value = this.read();
      change(value);
      writeAtomic(this.path, `${JSON.stringify(value, null, 2)}\n`);
    });
  }

  private read(): T {
    let text: string | undefined;
    try {
      text = readText(this.path);
    } catch (error) {
      throw new MwkError("config", `Cannot read ${this.path} (${toFailure(error).message}). Correct its permissions.`);
    }
    return text === undefined ? structuredClone(this.empty) : parseJsonFile(this.schema, text, this.path);
  }
}

const configFile = (root: string) =>
  new PolicyFile<ProjectConfig>(join(root, ".mindweave", "config.json"), projectConfigSchema, {});

const decisionsFile = (state: string) =>
  new PolicyFile<Decisions>(join(state, "decisions.json"), decisionsSchema, {
    format: 1,
    bans: [],
    grants: {},
    rules: [],
  });

const listed = ({ forbid }: ProjectConfig): Ban[] =>
  BAN_KINDS.flatMap((kind) => (forbid?.[kind] ?? []).map((value) => ({ kind, value })));

/** `git init` in a subfolder makes it a project of its own, which must not lift the bans that covered it. */
const inheritedBans = (where: Project): Ban[] =>
  enclosingRoots(where).flatMap((root) =>
    [...decisionsFile(stateOf(where.home, root)).value.bans, ...listed(configFile(root).value)].flatMap((ban) => {
      if (ban.kind !== "path" || !/\/./.test(ban.value)) return ban;
      // A leading slash may stand for that repository's top folder.
      const below = join(root, ban.value);
      const value = isInside(where.root, below) ? below : resolve(root, ban.value);
      return isInside(value, where.root) ? [] : { ...ban, value };
    }),
  );

/** The user's config, the project's, and what the person has decided. */
export class LiveSettings implements Settings {
  private readonly files;
  private readonly watchers: FSWatcher[] = [];
  private readonly inherited: Ban[];
  private checkedAt = performance.now();
  private changes = 0;
  private knownBans?: Ban[];

  constructor(
    private readonly where: Project,
    private readonly on: { change(): void; broken(message: string): void },
  ) {
    this.inherited = inheritedBans(where);
    this.files = {
      user: new PolicyFile<UserConfig>(join(where.home, "config.json"), userConfigSchema, {}),
      project: configFile(where.root),
      decisions: decisionsFile(where.state),
      everywhere: new PolicyFile(join(where.home, "rules.json"), rulesSchema, { format: 1, rules: [] }),
    };
  }

  get user(): UserConfig {
    return this.current().user.value;
  }
  get project(): ProjectConfig {
    return this.current().project.value;
  }
  get decisions(): Decisions {
    return this.current().decisions.value;
  }
  get everywhere(): string[] {
    return this.current().everywhere.value.rules;
  }
  get revision(): number {
    this.current();
    return this.changes;
  }
  get bans(): Ban[] {
    const { user, project, decisions } = this;
    this.knownBans ??= [...decisions.bans, ...listed(user), ...listed(project), ...this.inherited];
    return this.knownBans;
  }

  decide(change: (decisions: Decisions) => void): void {
    this.files.decisions.update(change);
    this.refresh();
  }

  decideEverywhere(change: (rules: string[]) => string[]): void {
    this.files.everywhere.update((file) => Object.assign(file, { rules: change(file.rules) }));
    this.refresh();
  }

  async configure(key: string[], value: unknown): Promise<void> {
    const { path, schema } = this.files.user;
    withLock(path, () => {
      const before = readText(path) ?? '{\n  "format": 1\n}\n';
      const formattingOptions = { insertSpaces: true, tabSize: 2 };
      const after = applyEdits(before, modify(before, key, value, { formattingOptions }));
      parseJsonFile(schema, after, `${path}, with that change,`);
      writeAtomic(path, after);
    });
    this.refresh();
  }

  /** Makes a change reach work that is running and calls nothing. Without watches, it reaches the next call. */
  watch(): void {
    if (this.watchers.length > 0) return;
    try {
      makeFolder(this.where.state);
      for (const folder of [this.where.home, this.where.state])
        this.watchers.push(watch(folder, { persistent: false }, () => this.refresh()).on("error", () => {}));
    } catch {}
  }

  dispose(): void {
    for (const watcher of this.watchers) watcher.close();
  }

  private current() {
    if (performance.now() - this.checkedAt > STALE_MS) this.refresh();
    return this.files;
  }

  refresh(): void {
    this.checkedAt = performance.now();
    let changed = false;
    for (const file of Object.values(this.files)) {
      try {
        if (file.refresh()) changed = true;
      } catch (error) {
        this.on.broken(`${toFailure(error).message} Its last good rules stay in force.`);
      }
    }
    if (!changed) return;
    this.changes++;
    this.knownBans = undefined;
    this.on.change();
  }
}
