// What has been seen and approved of each server. The model is only ever shown what is pinned here.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { readText, withLock, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import type { Host } from "../host.ts";
import { requireFormat } from "../validate.ts";
import { type Server, stampOf } from "./definitions.ts";

/** `hash` covers all that the server sent; the rest is capped. */
export interface Version {
  hash: string;
  description: string;
  parameters?: Record<string, unknown>;
}

export interface Pin {
  pinned: Version;
  /** What the server now sends instead. While there is one, the thing is off. */
  changed?: Version;
}

export interface ToolPin extends Pin {
  name: string;
  alias: string;
  /** Why it cannot be offered. The pin stays, so that a tool cannot leave and come back changed. */
  absent?: string;
}

export interface Prompt {
  name: string;
  alias: string;
  description: string;
  arguments: { name: string; required: boolean }[];
}

export interface Pins {
  format: 1;
  /** The approved launch, with its parts in words so that a change can be named. */
  launch?: { fingerprint: string; parts: Record<string, string> };
  /** Absent until the server has first answered. */
  tools?: ToolPin[];
  instructions?: Pin;
  prompts?: Prompt[];
  hasResources?: boolean;
  /** Why some tools of the last offer could not be used. */
  leftOut?: string[];
}

const fileIn = (folder: string, { id }: Server) => join(folder, "mcp", `${id}.json`);
const createCache = () => new Map<string, { stamp: string; pins: Pins }>();

function readPins(path: string): Pins {
  let pins: Pins;
  try {
    pins = JSON.parse(readText(path) ?? "");
  } catch {
    throw new MwkError("config", `${path} is damaged. Remove it to pin that MCP server afresh.`);
  }
  requireFormat(pins, path);
  return pins;
}

/** A project that has no pins of its own starts from those made when the server was added. */
export function pinsOf(host: Host, server: Server): Pins {
  const cache = host.resources.use(createCache);
  for (const folder of [host.project.state, host.project.home]) {
    const path = fileIn(folder, server);
    const stamp = stampOf(path);
    if (!stamp) continue;
    const known = cache.get(path);
    const pins = known?.stamp === stamp ? known.pins : readPins(path);
    cache.set(path, { stamp, pins });
    return pins;
  }
  return { format: 1 };
}

export function updatePins(host: Host, server: Server, change: (pins: Pins) => void): void {
  const path = fileIn(host.project.state, server);
  withLock(path, () => {
    const before = JSON.stringify(pinsOf(host, server));
    const pins: Pins = JSON.parse(before);
    change(pins);
    const after = JSON.stringify(pins);
    if (after !== before || !stampOf(path)) writeAtomic(path, after);
    host.resources.use(createCache).delete(path);
  });
}

export function sharePins(host: Host, server: Server): void {
  writeAtomic(fileIn(host.project.home, server), JSON.stringify(pinsOf(host, server)));
}

export function forgetPins({ project }: Host, server: Server): void {
  for (const folder of [project.state, project.home]) rmSync(fileIn(folder, server), { force: true });
}

export const hasChanges = ({ tools = [], instructions }: Pins): boolean =>
  Boolean(instructions?.changed) || tools.some(({ changed, absent }) => changed && !absent);
