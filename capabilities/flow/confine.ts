// The authority that one step runs under: its node's grant, and nothing else that the run holds.
import { MwkError } from "../../sandbox/errors.ts";
import { isLocalhost } from "../../sandbox/network/addresses.ts";
import type { Ceiling } from "../contract.ts";
import type { Budget, Call, Context, Session } from "../host.ts";
import { CAPABILITIES, type CapabilityName } from "../names.ts";
import { isListed, keyOf, parseEntry } from "../network/hosts.ts";
import type { FlowPlan, PlannedNode } from "./plan.ts";

const ALL = Object.keys(CAPABILITIES) as CapabilityName[];
const allBut = (kept: CapabilityName[]) => ALL.filter((capability) => !kept.includes(capability));

/** Named by what stays, so a capability that is added later is sealed off too. `network` stays with no origin. */
const SEALED_IN: CapabilityName[] = [
  ...(["flow", "files.read", "files.write", "commands", "commands.read", "servers", "network", "lease"] as const),
  ...(["model", "provider", "agents", "tools", "conversation", "person"] as const),
];
export const SEAL: Ceiling = { origins: [], without: allBut(SEALED_IN) };

/** Refuses at the start what the seal would refuse halfway. */
export function requireSealable({ nodes }: FlowPlan, isReplayed: boolean): void {
  const refuse = (why: string) => {
    throw new MwkError("config", `This flow cannot run sealed: ${why}`);
  };
  for (const node of nodes.values()) {
    const { capabilities, domains } = node.grant;
    const barred = capabilities.find((capability) => !SEALED_IN.includes(capability));
    const need = domains.length > 0 ? "the network" : barred;
    if (need) refuse(`the node ${node.id} uses ${need}. Save its data in a file and read that, or leave out --sealed.`);
  }
  const providers = new Set([...nodes.values()].flatMap(({ grant }) => grant.model?.split("/")[0] ?? []));
  if (providers.size > 1 && !isReplayed)
    refuse(`it names the providers ${[...providers].join(" and ")}. Name one, or add --replay.`);
}

/** An agent gets a session of its own: its shell, jobs and network are shared with no other step, and end with it. */
function sessionApart({ host, session: parent }: Call, ports: number[]): Session {
  const session = host.openSession();
  // These make the ports appear in its sandbox.
  for (const port of ports) session.rules.add(keyOf({ host: "localhost", port }));
  if (session.mode !== parent.mode) session.setMode(parent.mode);
  session.beforeMutation = parent.beforeMutation;
  session.subscribe(
    (event) => /^(notice|approval_pending|tool_start|tool_end)$/.test(event.type) && parent.publish(event),
    session.signal,
  );
  return session;
}

export async function confined<T>(
  call: Call,
  { signatures }: FlowPlan,
  node: PlannedNode,
  { step, budget }: { step: string; budget: Budget },
  work: (call: Call) => Promise<T>,
): Promise<T> {
  const { spec, grant } = node;
  const { capabilities, domains, paths, tools, model } = grant;
  // A program is held to its hosts by its profile.
  const isProgram = spec.use === "code" || grant.serverHosts !== undefined;
  const ports = domains
    .flatMap((domain) => parseEntry(domain) ?? [])
    .flatMap(({ host, port }) => (isLocalhost(host) ? port : []));
  // A sandbox's connection to a port of this machine is judged under this name, however the plan spells it.
  const origins = [...domains, ...ports.map((port) => `http://localhost:${port}`)];
  const ceiling: Ceiling = { without: allBut(capabilities), paths, tools, origins: isProgram ? undefined : origins };
  const context: Context = {
    step,
    model,
    covers(key) {
      const to = key.startsWith("host:") && parseEntry(key.slice("host:".length));
      return to ? isListed(domains, to) : false;
    },
    onAnswer: (body) => signatures.learnFrom(body),
  };
  const timeout = new AbortController();
  const late = () => timeout.abort(new MwkError("failed", `It took more than its timeout of ${spec.timeout} s.`));
  const timer = setTimeout(late, spec.timeout * 1000);
  const session = spec.use === "agent" ? sessionApart(call, ports) : undefined;
  const lease = call.lease({ session, ceiling, budget, context, signal: timeout.signal });
  const cancel = () => timeout.abort(call.signal.reason);
  call.signal.addEventListener("abort", cancel);
  try {
    call.signal.throwIfAborted();
    return await work(lease);
  } catch (error) {
    timeout.signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
    call.signal.removeEventListener("abort", cancel);
    lease.end();
    await session?.close();
  }
}
