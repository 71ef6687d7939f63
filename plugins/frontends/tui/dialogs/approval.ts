// Approval prompts. Every word comes from the kernel's request or from this file.
import type { ApprovalAnswer, ApprovalRequest, Detail, Kernel, Reach } from "../../../sdk/index.ts";
import { style } from "../terminal/style.ts";
import { exact, fold, wrap } from "../terminal/text.ts";
import { diffRows } from "../view/diff.ts";
import type { Dialogs } from "./dialogs.ts";

const YES: Record<Reach, { word: string; label: string }> = {
  once: { word: "yes", label: "Yes, once" },
  session: { word: "session", label: "Yes, for this session" },
  project: { word: "always", label: "Always, in this project" },
  everywhere: { word: "everywhere", label: "Always, in every project" },
};

/** Names padding instead of printing it, so that it cannot push the rest out of sight. */
const unpadded = (text: string) =>
  exact(text).replace(/[\s\u2800]{4,}/g, (run) => {
    const breaks = run.split("\n").length - 1;
    if (breaks > 3) return `\n[${breaks - 1} blank lines]\n`;
    return run.replace(/[^\n]{40,}/g, (spaces) => ` [${spaces.length} spaces] `);
  });

function detailRows({ kind, text }: Detail, width: number): string[] {
  if (kind === "diff") return diffRows(exact(text), width, { names: text.split("\n+++ ").length > 2 });
  // The bar keeps a line of the text from passing for a line of the prompt.
  const bar = `  ${style.dim("│")} `;
  const lines = unpadded(text.replace(/\n$/, "")).split("\n");
  const rows = lines.flatMap((line) => (kind === "command" ? fold(line, width - 4) : wrap(line, width - 4)));
  return rows.map((row) => bar + (kind === "command" ? style.bold(row) : row));
}

function body({ summary, reason, detail }: ApprovalRequest, width: number): string[] {
  const prose = (text: string) => unpadded(text).replaceAll("\n", "\\n");
  // A command is shown whole just below, so the summary need not repeat it.
  const repeats = detail?.kind === "command" && summary.endsWith(`: ${detail.text}`);
  return [
    ...wrap(prose(repeats ? summary.slice(0, -detail.text.length - 1) : summary), width, "  "),
    ...(detail ? ["", ...detailRows(detail, width)] : []),
    "",
    ...wrap(style.dim(prose(reason)), width, "  "),
  ];
}

async function decide(dialogs: Dialogs, request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer> {
  const { facts, agent, toolCall, reaches, summary } = request;
  const title = `Approve? ${facts.plugin} asks for ${facts.action}${agent ? `, for sub-agent ${agent}` : ""}`;
  const choice = await dialogs.answer<Reach | "no" | "reason">(
    { title: title.replaceAll("\n", " "), gist: summary, body: (width) => body(request, width), signal },
    [
      ...reaches.map((reach) => ({ ...YES[reach], value: reach })),
      { word: "no", label: "No", value: "no" },
      ...(toolCall ? [{ word: "reason", label: "No, and tell the model why", value: "reason" as const }] : []),
    ],
  );
  if (choice === undefined || choice === "no") return { allow: false };
  if (choice !== "reason") return { allow: true, reach: choice };
  const reason = await dialogs.text({ title: "Why not, or what should it do instead?", signal });
  return reason ? { allow: false, reason } : { allow: false };
}

/** Is the trust surface until `signal` aborts. */
export async function answerApprovals(
  kernel: Kernel,
  dialogs: Dialogs,
  signal: AbortSignal,
  onError: (error: Error) => void,
): Promise<void> {
  const open = new Map<string, AbortController>();
  const ask = async (request: ApprovalRequest) => {
    const withdrawn = new AbortController();
    open.set(request.hash, withdrawn);
    const answer = await decide(dialogs, request, withdrawn.signal);
    if (!withdrawn.signal.aborted) await kernel.call("approval.answer", { hash: request.hash, answer });
  };
  await kernel.call(
    "approval.listen",
    {},
    {
      signal,
      onEvent(event) {
        if (event.type === "request") return void ask(event.request).catch(onError);
        open.get(event.hash)?.abort();
        open.delete(event.hash);
      },
    },
  );
}
