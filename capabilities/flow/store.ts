// Artifacts by content hash, and the results that deterministic nodes have given. No sandbox can see them.
import { existsSync } from "node:fs";
import { join } from "node:path";
import canonicalize from "canonicalize";
import { readText, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { Project } from "../host.ts";

export const flowsFolder = ({ state }: Project, kind: "artifacts" | "results" | "approved" | "runs"): string =>
  join(state, "flows", kind);

/** RFC 8785, so equal values have equal hashes. */
export const canonical = (value: unknown): string => canonicalize(value) ?? "null";

export const digestOf = (value: unknown): string => sha256(canonical(value));

export class ArtifactStore {
  constructor(private readonly project: Project) {}

  put(text: string): string {
    const hash = sha256(text);
    if (!this.has(hash)) writeAtomic(this.path(hash), text);
    return hash;
  }

  has(hash: string): boolean {
    return existsSync(this.path(hash)) && sha256(readText(this.path(hash)) ?? "") === hash;
  }

  get(hash: string): unknown {
    const text = readText(this.path(hash));
    if (text !== undefined && sha256(text) === hash) return JSON.parse(text);
    throw new MwkError("failed", `The artifact ${hash} is missing or was changed. Start a new run.`);
  }

  /** The artifact that the same operator made from the same values. */
  recall(key: string): string | undefined {
    const hash = readText(join(flowsFolder(this.project, "results"), key));
    return hash && this.has(hash) ? hash : undefined;
  }

  remember(key: string, hash: string): void {
    writeAtomic(join(flowsFolder(this.project, "results"), key), hash);
  }

  private path(hash: string): string {
    return join(flowsFolder(this.project, "artifacts"), hash);
  }
}
