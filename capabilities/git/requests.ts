// Answers the helpers that a session's sandboxes call in order to push, fetch or sign.
import { type FSWatcher, watch } from "node:fs";
import { MwkError } from "../../sandbox/errors.ts";
import { Folder } from "../../sandbox/git/folder.ts";
import type { Mirror } from "../../sandbox/git/mirror.ts";
import { joinLines, linesOf } from "../../sandbox/git/refs.ts";
import { withoutCredentials } from "../../sandbox/git/settings.ts";
import type { Call, Host } from "../host.ts";
import { type Answer, Remote } from "./remote.ts";
import { sign } from "./signing.ts";

const MAX_REQUEST_BYTES = 1 << 20;

export interface Desk {
  mirrorAt(commonDir: string): Mirror | undefined;
  /** Imports commits that are about to be pushed, and throws if one may not be. */
  save(mirror: Mirror, commits: string[]): Promise<void>;
}

export class Requests {
  /** The commands that are running, each with the remotes that it may fetch from. */
  readonly running = new Map<Call, Map<string, Remote>>();
  private readonly folder: Folder;
  private watcher: FSWatcher | undefined;
  private isDue = false;
  private queue = Promise.resolve();

  constructor(
    private readonly host: Host,
    readonly path: string,
    private readonly desk: Desk,
  ) {
    this.folder = new Folder(path, true);
    try {
      this.watcher = watch(path, { persistent: false }, () => this.look()).on("error", () => {});
    } catch {
      // With no watches left, the regular look while a command runs finds the requests.
    }
  }

  look(): void {
    if (this.isDue) return;
    this.isDue = true;
    this.queue = this.queue
      .then(async () => {
        this.isDue = false;
        for (const { name } of this.folder.list(".")) if (name.endsWith(".ask")) await this.answer(name);
      })
      .catch((error) => this.host.debug("A request from git could not be read", { error: String(error) }));
  }

  private async answer(name: string): Promise<void> {
    const fits = (this.folder.stats(name)?.size ?? 0) <= MAX_REQUEST_BYTES;
    const request = fits ? this.folder.read(name)?.bytes : undefined;
    this.folder.remove(name);
    let status = "ok";
    const { lines, message } = await this.serve(request).catch((error: Error): Answer => {
      status = "failed";
      return { lines: [], message: `mwk: ${error.message}` };
    });
    const shown = this.host.redactor.text(
      (message ?? "").replace(/\w+:\/\/[^\s']+/g, (url) => (url.includes("@") ? withoutCredentials(url) : url)),
    );
    const text = joinLines([status, ...linesOf(shown).map((line) => `! ${line}`), ...lines]);
    this.folder.write(name.replace(/ask$/, "answer"), Buffer.from(text));
  }

  private async serve(request: Buffer | undefined): Promise<Answer> {
    const header = request && /^(\w+)\n(.*)\n(.*)\n/.exec(request.toString());
    if (!header) throw new MwkError("invalid", "The request is not valid, or exceeds 1 MiB.");
    const [whole, kind, directory = "", url = ""] = header;
    const body = request.subarray(Buffer.byteLength(whole));
    const [call, listed] = [...this.running].at(-1) ?? [];
    if (!call || !listed)
      throw new MwkError("denied", "A process that outlives its command cannot push, fetch or sign.");
    const mirror = this.desk.mirrorAt(directory);
    if (!mirror) throw new MwkError("denied", `${directory} is not one of the project's repositories.`);
    if (kind === "sign") return { lines: (await sign(call, mirror, body)).trimEnd().split("\n") };
    if (kind === "push") {
      const remote = await Remote.find(call, mirror, url, "push");
      return remote.push(body.toString(), (commits) => this.desk.save(mirror, commits));
    }
    const key = `${directory}\n${url}`;
    const agreed = listed.get(key);
    if (kind === "fetch" && agreed) return agreed.fetch(body.toString());
    if (kind !== "list") throw new MwkError("invalid", "The request is not valid.");
    const remote = agreed ?? (await Remote.find(call, mirror, url, "fetch"));
    if (!agreed) await remote.askToFetch();
    listed.set(key, remote);
    return remote.list();
  }

  close(): void {
    this.watcher?.close();
  }
}
