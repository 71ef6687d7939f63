import { existsSync, readdirSync, renameSync, rmSync, statSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import canonicalize from "canonicalize";
import type { ApprovalRequest } from "../capabilities/contract.ts";
import { requireFormat } from "../capabilities/validate.ts";
import { readText, writeAtomic } from "../sandbox/disk.ts";
import { MwkError } from "../sandbox/errors.ts";

export const ANSWER_LIFETIME_MS = 3600_000;
const REQUEST_LIFETIME_MS = 7 * 86_400_000;

/** SHA-256 over the RFC 8785 form. */
export function hashFacts(facts: unknown): string {
  try {
    return bytesToHex(sha256(utf8ToBytes(canonicalize(facts) ?? "")));
  } catch {
    throw new MwkError("invalid", "That text is not well-formed Unicode, so it cannot be put to the person.");
  }
}

export interface StoredRequest extends ApprovalRequest {
  format: 1;
  at: string;
  /** The process that is waiting for the answer, if one is. */
  waiter?: number;
}

type State = "open" | "yes" | "no";

/** Requests that another process can answer. The answer is the file's ending, so giving or using one is atomic. */
export class ApprovalStore {
  private readonly folder: string;

  constructor(home: string) {
    this.folder = join(home, "approvals");
  }

  raise(request: ApprovalRequest, waiter?: number): void {
    const stored: StoredRequest = { format: 1, at: new Date().toISOString(), waiter, ...request };
    writeAtomic(this.path(request.hash, "open"), JSON.stringify(stored));
  }

  isRaised(hash: string): boolean {
    return (["open", "yes", "no"] as const).some((state) => existsSync(this.path(hash, state)));
  }

  withdraw(hash: string): void {
    rmSync(this.path(hash, "open"), { force: true });
  }

  /** Oldest first. Expired files are removed on the way. */
  open(): StoredRequest[] {
    const requests: StoredRequest[] = [];
    for (const name of existsSync(this.folder) ? readdirSync(this.folder) : []) {
      const path = join(this.folder, name);
      if (age(path) > REQUEST_LIFETIME_MS) rmSync(path, { force: true });
      const text = name.endsWith(".open") && readText(path);
      if (!text) continue;
      requests.push(JSON.parse(text));
      requireFormat(requests.at(-1), path);
    }
    return requests.sort((a, b) => a.at.localeCompare(b.at));
  }

  answer(hash: string, allow: boolean): void {
    renameSync(this.path(hash, "open"), this.path(hash, allow ? "yes" : "no"));
  }

  /** Uses up an answer. Of two processes, only one gets it. */
  take(hash: string, state: "yes" | "no"): boolean {
    const path = this.path(hash, state);
    const fresh = age(path) <= ANSWER_LIFETIME_MS;
    try {
      unlinkSync(path);
      return fresh;
    } catch {
      return false;
    }
  }

  private path(hash: string, state: State): string {
    return join(this.folder, `${hash}.${state}`);
  }
}

const age = (path: string) => Date.now() - (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0);
