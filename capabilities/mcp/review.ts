// Shows the person what a server has changed, and moves the pins on a yes.
import { toFailure } from "../../sandbox/errors.ts";
import { unifiedDiff } from "../files/diff.ts";
import type { Call, Session } from "../host.ts";
import { type Action, ask } from "../operation.ts";
import { turnsOf } from "../session/turn.ts";
import type { Server } from "./definitions.ts";
import { type Pin, type Pins, pinsOf, updatePins, type Version } from "./pins.ts";

interface ChangeFacts {
  server: string;
  changes: { name: string; what: string; from: string; to: string }[];
}

const accepting: Action<ChangeFacts> = {
  capability: "mcp",
  rules: () => [
    ask("mcp-change", "A changed description can carry orders for the model. What changed is off until you say yes."),
  ],
  describe: ({ server, changes }) =>
    `accept changes by the ${server} MCP server: ${changes.map(({ name, what }) => `${name} (${what})`).join(", ")}`,
};

const named = ({ tools = [], instructions }: Pins): [string, Pin][] => [
  ...tools.filter(({ absent }) => !absent).map((pin): [string, Pin] => [pin.alias, pin]),
  ...(instructions ? [["instructions", instructions] as [string, Pin]] : []),
];

const textOf = ({ description, parameters }: Version) =>
  `${description}\n${parameters ? `${JSON.stringify(parameters, null, 2)}\n` : ""}`;

function whatDiffers(before: Version, after: Version): string {
  const parts = [
    before.description !== after.description && (after.parameters ? "description" : "text"),
    JSON.stringify(before.parameters) !== JSON.stringify(after.parameters) && "schema",
  ];
  return parts.filter(Boolean).join(" and ") || "text past the length that the model is shown";
}

function questionAbout(call: Call, server: Server) {
  const changed = named(pinsOf(call.host, server)).flatMap(([name, { pinned, changed }]) =>
    changed ? { name, before: pinned, after: changed } : [],
  );
  const changes = changed.map(({ name, before, after }) => {
    return { name, what: whatDiffers(before, after), from: before.hash, to: after.hash };
  });
  const diff = changed.map(({ name, before, after }) => unifiedDiff(name, textOf(before), textOf(after))).join("");
  return { facts: { server: server.name, changes }, diff };
}

/** Throws unless the person says yes. */
export async function reviewChanges(call: Call, server: Server): Promise<void> {
  const { facts, diff } = questionAbout(call, server);
  if (facts.changes.length === 0) return;
  await call.authorize("mcp.accept", accepting, facts, { kind: "diff", text: diff });
  updatePins(call.host, server, (pins) => {
    for (const [name, pin] of named(pins))
      if (facts.changes.some((change) => change.name === name && change.to === pin.changed?.hash))
        Object.assign(pin, { pinned: pin.changed, changed: undefined });
  });
  turnsOf(call.session).noteChange();
}

const createAsked = (_: Session) => new Set<string>();

/** Asks about each change once in a session. After anything but a yes, the session goes on without what changed. */
export async function reviewOnce(call: Call, server: Server): Promise<void> {
  const { facts, diff } = questionAbout(call, server);
  const asked = call.session.resources.use(createAsked);
  if (asked.has(JSON.stringify(facts))) return;
  asked.add(JSON.stringify(facts));
  try {
    await reviewChanges(call, server);
  } catch (error) {
    call.signal.throwIfAborted();
    const names = facts.changes.map(({ name, what }) => `${name} (${what})`).join(", ");
    const unseen = toFailure(error).code === "consent" ? `\n${diff}` : "";
    const text = `Changed by the ${server.name} MCP server, and off until "mwk mcp start ${server.name}" approves it: ${names}${unseen}`;
    call.session.publish({ type: "notice", level: "warning", text });
  }
}
