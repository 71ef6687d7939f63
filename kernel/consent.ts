// The two points at which the call path turns to the person: the guard asks, or a budget runs out.
import type { ApprovalRequest, Detail, Reach } from "../capabilities/contract.ts";
import type { Cost, Host } from "../capabilities/host.ts";
import { CAPABILITIES, type CapabilityName } from "../capabilities/names.ts";
import { type Action, ask } from "../capabilities/operation.ts";
import { MwkError } from "../sandbox/errors.ts";
import { hashFacts } from "./approvals.ts";
import type { KernelCall } from "./call.ts";

interface Question<Facts> {
  name: string;
  action: Action<Facts>;
  facts: Facts;
  summary: string;
  detail?(): Detail | Promise<Detail>;
}

/** Whoever asks can make any text pass for a secret. So code is shown as it is, and so is what the summary lost. */
function unhidden({ redactor }: Host, summary: string, detail?: Detail): Detail | undefined {
  const { kind = "text", text: given = "" } = detail ?? {};
  const text = kind === "text" ? redactor.text(given) : given;
  const rest = summary.replace(given, "");
  if (redactor.text(rest) !== rest) return { kind, text: `${summary}\n${text}`.trimEnd() };
  return detail && { kind, text };
}

/** Returns after a clear yes, and throws otherwise. `record` journals which it was. */
export function seekConsent<Facts>(call: KernelCall, question: Question<Facts>, record: (outcome: object) => void) {
  const { host, session, context } = call;
  const { name: action, facts: effect } = question;
  const facts = { project: host.project.root, plugin: call.plugin.manifest.name, action, effect };
  const hash = hashFacts(facts);
  return host.broker.inTurn(hash, async () => {
    const { decision, reason, standing, everywhere, pin } = call.judge(question.action, effect);
    if (decision !== "ask") {
      // The answer to the same question, just before this one's turn, has set a rule.
      record({ allowed: decision === "allow", by: "guard" });
      if (decision === "deny") throw new MwkError("denied", `Refused: ${reason}`);
      return;
    }
    const lasting: Reach[] = everywhere ? ["session", "project", "everywhere"] : ["session", "project"];
    const request = host.redacted<ApprovalRequest>({
      hash,
      facts,
      session: session.id,
      agent: context.agent,
      toolCall: context.toolCall,
      summary: question.summary,
      reason,
      reaches: standing ? ["once", ...lasting] : ["once"],
    });
    const { summary } = request;
    request.detail = unhidden(host, question.summary, await question.detail?.());
    const { answer, by } = await host.broker.ask(request, call.signal, (waiting) =>
      session.publish({ type: "approval_pending", agent: context.agent, hash, summary, waiting }),
    );
    record({ allowed: answer?.allow === true, by, approval: hash, reach: answer?.allow ? answer.reach : undefined });
    call.signal.throwIfAborted();
    if (!answer) {
      const remedy = `The person can allow it once with: mwk approve ${hash}`;
      throw new MwkError("consent", `Refused: this needs approval, and nobody is here to give it. ${reason} ${remedy}`);
    }
    if (!answer.allow)
      throw new MwkError("denied", `Refused: the person said no${answer.reason ? `: ${answer.reason}` : "."}`);

    const forProject = pin ?? (answer.reach === "project" ? standing : undefined);
    if (forProject) host.settings.decide(({ rules }) => rules.includes(forProject) || rules.push(forProject));
    if (standing && answer.reach === "session") session.rules.add(standing);
    if (standing && answer.reach === "everywhere") host.settings.decideEverywhere((rules) => [...rules, standing]);
  });
}

const raiseBudget: Action<{ kind: string; from: number; to: number }> = {
  capability: Object.keys(CAPABILITIES) as CapabilityName[],
  mutates: () => false,
  rules: () => [ask("budget", "The run stops here unless its budget is raised.")],
  describe: ({ kind, from, to }) => `raise this run's ${kind} budget from ${from} to ${to}`,
};

export async function admitCost(call: KernelCall, cost: Cost): Promise<void> {
  for (let over = call.budget.overrun(cost); over; over = call.budget.overrun(cost)) {
    const { budget, kind, limit } = over;
    const needed = Number(over.needed.toPrecision(4));
    const setting = kind === "usd" ? "--budget-usd" : `"mwk config budget.${kind} N"`;
    const remedy = budget.parent ? "That was this task's share." : `Raise it with ${setting}.`;
    const spent = new MwkError(
      "budget",
      `The ${kind} budget of ${limit} is spent: going on needs ${needed}. ${remedy}`,
    );
    if (budget.parent || !call.host.broker.reachesPerson) throw spent;
    const to = 2 * Math.max(limit, needed);
    await call.authorize("budget.raise", raiseBudget, { kind, from: limit, to }).catch(() => {
      throw call.signal.aborted ? call.signal.reason : spent;
    });
    budget.limits[kind] = to;
  }
  call.budget.charge(cost);
}
