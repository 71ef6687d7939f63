// Pushes and fetches, made outside the sandbox with the person's credentials once they have agreed.
import { resolve } from "node:path";
import { MwkError } from "../../sandbox/errors.ts";
import type { Mirror } from "../../sandbox/git/mirror.ts";
import { isObjectId, isRefName, joinLines, linesOf } from "../../sandbox/git/refs.ts";
import { real } from "../../sandbox/git/repository.ts";
import { isNetworkUrl, withoutCredentials } from "../../sandbox/git/settings.ts";
import type { Call } from "../host.ts";
import { type Action, ask } from "../operation.ts";
import { isWritable, type Outcome, outputOf, readRepository, runAsPerson } from "./run.ts";

/** The remote is defined in the environment, which keeps a URL's password off the command line. */
const REMOTE = "mwk-approved";
const MAX_LISTED_COMMITS = 30;

export interface Answer {
  lines: string[];
  /** What git printed for the person. */
  message?: string;
}

interface Update {
  ref: string;
  /** Null deletes the ref. */
  commit: string | null;
  force: boolean;
  /** What the ref must be now for a forced update to go ahead. */
  lease: string | null;
}

interface Destination {
  repository: string;
  remote: string | null;
  url: string;
}

interface PushFacts extends Destination {
  updates: Update[];
  options: string[];
}

const place = ({ remote, url }: Destination): string => (remote ? `${remote} (${url})` : url);

function describeUpdate({ ref, commit, force, lease }: Update): string {
  const name = ref.replace("refs/heads/", "");
  return commit ? `${force || lease ? "FORCE " : ""}${commit.slice(0, 10)} to ${name}` : `DELETE ${name}`;
}

const push: Action<PushFacts> = {
  capability: "commands",
  rules: () => [
    ask("git-push", "A push leaves this machine and uses your git credentials. No hook runs outside the sandbox."),
  ],
  describe: (facts) => `git push to ${place(facts)}: ${facts.updates.map(describeUpdate).join(", ")}`,
};

const fetch: Action<Destination> = {
  capability: "commands",
  mutates: () => false,
  rules: ({ url }) => [
    ask("git-fetch", "A fetch uses your git credentials, and the sandbox can then read that repository.", {
      standing: `git-fetch:${url}`,
    }),
  ],
  describe: (facts) => `git fetch from ${place(facts)}`,
};

const refuse = (message: string) => new MwkError("denied", message);

/** One remote, as the person's git would reach it. */
export class Remote {
  private constructor(
    private readonly call: Call,
    private readonly mirror: Mirror,
    private readonly settings: [string, string][],
    readonly destination: Destination,
  ) {}

  /** `shown` is the URL as the sandbox knows it. */
  static async find(call: Call, mirror: Mirror, shown: string, direction: "push" | "fetch"): Promise<Remote> {
    const { host } = call;
    const { checkout } = mirror;
    const { config } = await mirror.settings();
    const configured = [...config].flatMap(([key, urls]) => {
      const name = /^remote\.(.+)\.(push)?url$/.exec(key)?.[1];
      return name ? urls.map((url) => ({ name, url })) : [];
    });
    const known = configured.find(({ url }) => withoutCredentials(url) === shown);
    if (!known && !isNetworkUrl(shown))
      throw refuse(`${shown} is neither a remote of the person's nor an https or ssh URL.`);
    const isLocal = (url: string) => url.startsWith("file://") || !/^[^/]+:/.test(url);
    const asPath = (url: string) =>
      resolve(checkout.workTree, url.replace(/^file:\/\//, "").replace(/^~(?=\/)/, host.project.userHome));
    const given = known?.url ?? shown;
    const settings: [string, string][] = [[`remote.${REMOTE}.url`, isLocal(given) ? asPath(given) : given]];
    for (const key of known ? ["proxy", "receivepack", "uploadpack", "vcs"] : []) {
      for (const value of config.get(`remote.${known?.name}.${key}`) ?? [])
        settings.push([`remote.${REMOTE}.${key}`, value]);
    }
    // The person's settings may rewrite the URL, and the approval names where it really leads.
    const listed = outputOf(await runAsPerson(host, "git", ["remote", "--verbose"], { checkout, settings })).toString();
    const url = new RegExp(`^${REMOTE}\t(.*) \\(${direction}\\)$`, "m").exec(listed)?.[1];
    if (!url) throw refuse(`Git could not tell where ${shown} leads.`);
    if (isLocal(url) && [asPath(url), real(asPath(url)) ?? "/"].some((path) => isWritable(host, path))) {
      throw refuse(`${shown} lies in the project, so its hooks must not run outside the sandbox. Name it by its path.`);
    }
    const destination = { repository: checkout.commonDir, remote: known?.name ?? null, url: withoutCredentials(url) };
    return new Remote(call, mirror, settings, destination);
  }

  private run(args: string[], input?: string): Promise<Outcome> {
    const { call, mirror, settings } = this;
    return runAsPerson(call.host, "git", args, { checkout: mirror.checkout, settings, input, signal: call.signal });
  }

  askToFetch(): Promise<void> {
    return this.call.authorize("git.fetch", fetch, this.destination);
  }

  async list(): Promise<Answer> {
    const lines = linesOf(outputOf(await this.run(["ls-remote", "--symref", REMOTE])).toString());
    const head = lines.find((line) => /^ref: .*\tHEAD$/.test(line));
    const refs = lines.filter((line) => !line.startsWith("ref: ") && !(head && line.endsWith("\tHEAD")));
    return { lines: [...(head ? [head.replace("ref: ", "@")] : []), ...refs].map((line) => line.replace("\t", " ")) };
  }

  /** Only objects arrive. The sandbox's git sees them at once, and moves its own refs. */
  async fetch(body: string): Promise<Answer> {
    const ids = linesOf(body).map((line) => line.split(" ")[1] ?? "");
    if (!ids.length || !ids.every(isObjectId)) throw refuse("The request to fetch is not valid.");
    const quiet = [
      "--quiet",
      "--no-tags",
      "--no-prune",
      "--no-write-fetch-head",
      "--no-recurse-submodules",
      "--no-auto-gc",
    ];
    outputOf(await this.run(["fetch", ...quiet, "--stdin", REMOTE], joinLines([...new Set(ids)])));
    return { lines: [] };
  }

  private async newCommits(commits: string[]): Promise<string> {
    const { remote } = this.destination;
    const range = [...commits, ...(remote ? ["--not", `--remotes=${remote}`] : [])];
    const args = ["log", `--max-count=${MAX_LISTED_COMMITS}`, "--format=%h %s", "--shortstat", ...range, "--"];
    return commits.length
      ? (await readRepository(this.call.host, this.mirror.checkout, args)).toString().replaceAll("\n\n", "\n")
      : "";
  }

  /** `save` imports the commits, and throws if one of them may not leave the sandbox. */
  async push(body: string, save: (commits: string[]) => Promise<void>): Promise<Answer> {
    const { updates, options } = parsePush(body);
    const commits = updates.flatMap(({ commit }) => commit ?? []);
    await save(commits);
    const text = await this.newCommits(commits);
    await this.call.authorize(
      "git.push",
      push,
      { ...this.destination, updates, options },
      text ? { kind: "text", text } : undefined,
    );
    const outcome = await this.run([
      ...[
        "push",
        "--porcelain",
        "--no-verify",
        "--no-follow-tags",
        "--no-signed",
        "--recurse-submodules=no",
        ...options,
      ],
      ...updates.flatMap(({ ref, lease }) => (lease ? `--force-with-lease=${ref}:${lease}` : [])),
      REMOTE,
      ...updates.map(({ ref, commit, force }) => `${force ? "+" : ""}${commit ?? ""}:${ref}`),
    ]);
    const results = [...outcome.output.toString().matchAll(/^(.)\t\w*:(\S+)\t(.*)$/gm)];
    if (!results.length) outputOf(outcome);
    const lines = results.map(([, flag, ref, summary = ""]) => {
      const why = (/\((.*)\)$/.exec(summary)?.[1] ?? summary).replace("non-fast-forward", "non-fast forward");
      return flag === "!" ? `error ${ref} ${why}` : `ok ${ref}`;
    });
    return {
      lines,
      message: linesOf(outcome.message)
        .filter((line) => line.startsWith("remote:"))
        .join("\n"),
    };
  }
}

function parsePush(body: string): { updates: Update[]; options: string[] } {
  const leases = new Map<string, string>();
  const updates: Update[] = [];
  const options: string[] = [];
  for (const line of linesOf(body)) {
    const [, flag] = /^option (dry-run|atomic) true$/.exec(line) ?? [];
    const [, option] = /^option push-option (.*)$/.exec(line) ?? [];
    const [, leased, expected] = /^option cas (\S+):([\da-f]{40,64})$/.exec(line) ?? [];
    const [, plus, commit = "", ref = ""] = /^push (\+?)([\da-f]*):(.+)$/.exec(line) ?? [];
    if (flag) options.push(`--${flag}`);
    else if (option) options.push(`--push-option=${option}`);
    else if (leased && expected) leases.set(leased, expected);
    else if (isRefName(ref) && (!commit || isObjectId(commit))) {
      const lease = leases.get(ref) ?? null;
      updates.push({ ref, commit: commit || null, force: Boolean(plus) && !lease, lease });
    } else throw refuse("The request to push is not valid.");
  }
  if (!updates.length) throw refuse("The request to push names no ref.");
  return { updates, options };
}
